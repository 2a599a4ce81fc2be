"""Rules about images, most of them inside links."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import unquote

from nbpress._base.errors import nearest
from nbpress._lint.alts import alt_text
from nbpress._lint.model import Fault, Repair, shown
from nbpress._lint.page import Link
from nbpress._lint.rules.files import find, is_made_by_code, linked_file, nearest_cure
from nbpress._markdown.targets import is_remote, split_target
from nbpress._markdown.tree import plain_text


def linked_image(link: Link) -> Iterator[Fault]:
    """A link holds an image in a way that nbsphinx cannot show.

    reST links one Markdown image and nothing beside it, and nbsphinx replaces the image by its alt
    text when the link leads to a page of the site. `--fix` rewrites an `<img>` tag unless it has a
    size or a style, which Markdown cannot give.

    ```markdown
    wrong: [![icon](https://example.org/i.png) Slides](https://example.org/talk)
    right: ![icon](https://example.org/i.png) [Slides](https://example.org/talk)
    ```
    """
    if not link.images:
        return
    image, *others = link.images
    target = linked_file(link)
    if others or plain_text(link.span.children).strip():
        cause = "nbsphinx cannot show an image and more in one link"
        yield Fault(cause, "give each a link of its own")
    elif link.href.startswith("#") or (target and link.page.site.is_page(target)):
        cause = "nbsphinx drops the image of a link to a page of the site"
        yield Fault(cause, "link words instead")
    elif image.form == "html":
        cause = "nbsphinx cannot show an <img> tag in a link"
        if extra := sorted(image.attrs.keys() - {"src", "alt", "title"}):
            yield Fault(cause, f'write it in Markdown, which has no "{extra[0]}" attribute')
        else:
            yield Fault(cause, repair=Repair(alt=alt_text(image)))


def duplicate_alt(link: Link) -> Iterator[Fault]:
    """A linked image has the same alt text as an image in another cell, or both have none.

    pandoc names images by their alt text, so all of them show the last picture and lead to its
    target. `--fix` numbers the text, or makes one from the file's name.

    ```markdown
    wrong: [![plot](https://example.org/b.png)](https://example.org/b)
    right: [![plot (2)](https://example.org/b.png)](https://example.org/b)
    ```
    """
    for image in link.images[:1]:
        if alt := link.page.substitute_alts.get((link.cell.number, image.start)):
            text = alt_text(image)
            what = f'the alt text "{shown(text, 60)}"' if text else "an empty alt text"
            yield Fault(f"nbsphinx mixes up images that share {what}", repair=Repair(alt=alt))


def missing_image(link: Link) -> Iterator[Fault]:
    """An image's file, or the attachment that it names, does not exist.

    The finding gives the nearest match. Remote images are not fetched, and a file that a code cell
    saves is not reported.

    ```markdown
    wrong: ![the loss](lose.png)
    right: ![the loss](loss.png)
    ```
    """
    for image in link.images:
        source = image.attrs["src"].strip()
        if source.startswith("attachment:"):
            name = source.removeprefix("attachment:")
            if not {name, unquote(name)} & link.cell.attachments.keys():
                match = nearest(name, link.cell.attachments)
                cure = f'did you mean "attachment:{shown(match)}"?' if match else "paste it again"
                yield Fault(f'the cell has no attachment "{shown(name)}"', cure)
        elif not is_remote(source):
            path = split_target(source)[0]
            found = find(link.page, path)
            is_pattern = path.endswith(".*")  # Sphinx picks a file to suit the builder.
            if not ((found and found.is_file()) or is_pattern or is_made_by_code(link.page, path)):
                yield Fault(f'the image "{shown(path)}" is not found', nearest_cure(link, path))
