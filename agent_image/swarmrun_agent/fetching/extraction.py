"""From a download to a page. It takes a while, so it runs in a thread."""

from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser
from yarl import URL

from swarmrun.spec.fetching import Page
from swarmrun_agent.failures import TaskFailed
from swarmrun_agent.fetching.web import Download

_HTML = ("text/html", "application/xhtml+xml")
SCHEMES = ("http", "https")


def read_page(download: Download) -> Page:
    kind, url = download.media_type, str(download.url.with_user(None))
    try:
        if kind in _HTML:
            # Unless the header names the encoding, the page does.
            markup = download.body.decode(download.charset, "replace") if download.charset else download.body
            return _from_html(url, LexborHTMLParser(markup, encoding=True))
        if kind.startswith("text/") or kind.endswith(("json", "xml")):
            return Page(url, text=download.body.decode(download.charset or "utf-8-sig", "replace"))
    except LookupError:
        raise TaskFailed("UnreadablePage", f"{url} is in the unknown encoding {download.charset}") from None
    raise TaskFailed("UnreadablePage", f"{url} is {kind}, which is neither HTML nor text")


def _from_html(url: str, tree: LexborHTMLParser) -> Page:
    import trafilatura

    title, markup, base = tree.css_first("title"), tree.html, URL(url)
    if stated := tree.css_first("base[href]"):
        base = _absolute(base, stated.attributes["href"]) or base
    links = (_absolute(base, anchor.attributes["href"]) for anchor in tree.css("a[href], area[href]"))
    return Page(
        url,
        " ".join(title.text().split()) if title else "",
        trafilatura.extract(markup, include_comments=False) or trafilatura.html2txt(markup),
        list(dict.fromkeys(str(link) for link in links if link)),
    )


def _absolute(base: URL, href: str | None) -> URL | None:
    with suppress(ValueError):
        link = base.join(URL((href or "").strip())).with_fragment(None)
        if link.scheme in SCHEMES and link.host:
            return link
    return None
