"""Turn a notebook into docutils nodes.

`blocks` builds on MyST-Parser's renderer, which has one method for each type of token, and
`inline` does the text inside blocks. `page` goes through the cells. Each renderer's code cells are
in `compat`, since they are made of that library's own nodes.
"""
