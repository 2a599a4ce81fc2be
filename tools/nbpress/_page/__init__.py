"""Turn an assembled notebook into what a renderer is given, still as plain values.

Whatever a renderer would get wrong is taken out of the Markdown and left as a placeholder.
After parsing, the Sphinx adapter puts a node in the place of each.
"""
