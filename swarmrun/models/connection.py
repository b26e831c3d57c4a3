"""The HTTP connection to one model's server."""

import ssl
import urllib.request
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import truststore
from multidict import CIMultiDict
from yarl import URL

from swarmrun.common.urls import without_secrets
from swarmrun.errors import ManifestError
from swarmrun.models.auth.shared.credential import Credential
from swarmrun.models.auth.shared.identity import CloudIdentity
from swarmrun.models.key_file import KeyFile
from swarmrun.models.prepared_post import PreparedPost, Response
from swarmrun.models.providers import Provider

KEY_PLACEHOLDER = "$API_KEY"
_CONNECT_SECONDS, _SILENCE_SECONDS = 20, 300
# Common servers drop an idle connection after five seconds, perhaps just as a request is written to it.
_KEEPALIVE_SECONDS = 4


class ModelAccess(NamedTuple):
    """What a connection needs from the machine that it runs on, besides the manifest."""

    key: str | None
    key_file: KeyFile | None
    home: Path
    """A relative caBundle path starts from this folder."""


class ModelConnection:
    """Posts requests to one model's server, with its credential, headers, proxy and certificates."""

    def __init__(self, provider: Provider, access: ModelAccess, identity: CloudIdentity | None) -> None:
        key, key_file, home = access
        model = provider.model
        self.url = URL(provider.url)
        self.address = without_secrets(model.address)
        self.provider, self._key_file, self._identity = provider, key_file, identity
        self._accepted: Credential | None = None
        # The key in use comes last. Earlier ones are kept for redaction, as a server may quote them.
        self._keys = [key] if key else []
        self._headers = _headers(provider, key)
        # The proxy is looked up once, since aiohttp's trust_env would do it for each call, in a thread.
        proxy = model.proxy or _proxy_from_environment(self.url)
        self._proxy = URL(proxy) if proxy else None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEPALIVE_SECONDS, ssl=_trust(model.ca_bundle, home)
            ),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._post = self._prepare(self._headers)

    async def post(self, body: bytes) -> Response:
        if self._key_file:
            self._take_rotated_key(self._key_file)
        if not self._identity:
            return await self._post.send(body)
        credential = await self._identity.credential()
        response = await self._post_as(credential, body)
        if not _refuses_the_token(response):
            self._accepted = credential
        elif credential is self._accepted:  # It has been revoked, or has expired sooner than it said.
            self._identity.discard(credential)
            response = await self._post_as(await self._identity.credential(), body)
        return response

    async def request(self, method: str, url: str, body: Any = None) -> aiohttp.ClientResponse:
        """Sends a request to another path of the same API. The caller reads and closes the response."""
        if self._key_file:
            self._take_rotated_key(self._key_file)
        headers = self._headers.copy()
        if self._identity:
            headers.update((await self._identity.credential()).headers(URL(url), b""))
        if isinstance(body, aiohttp.FormData):
            del headers["Content-Type"]
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=_SILENCE_SECONDS)
        return await self._session.request(
            method, url, data=body, headers=headers, proxy=self._proxy, allow_redirects=False, timeout=timeout
        )

    def _take_rotated_key(self, file: KeyFile) -> None:
        if (key := file.poll()) and key != self._keys[-1]:
            self._keys.append(key)
            self._headers = _headers(self.provider, key)
            self._post = self._prepare(self._headers)

    async def responds(self, seconds: float) -> bool:
        """Whether the server gives any answer at all in time to a request that costs nothing."""
        url, timeout = self.url.with_path("/v1/models"), aiohttp.ClientTimeout(seconds)
        try:
            async with self._session.get(url, proxy=self._proxy, timeout=timeout, allow_redirects=False):
                return True
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def _post_as(self, credential: Credential, body: bytes) -> Response:
        headers = self._headers.copy()
        headers.update(credential.headers(self.url, body))
        return await self._prepare(headers).send(body)

    def _prepare(self, headers: CIMultiDict[str]) -> PreparedPost:
        return PreparedPost(self._session, self.url, headers, self._proxy)

    def redact(self, text: str) -> str:
        """Removes the API key or the token, since servers quote a bad one back at the caller."""
        for key in (*self._keys, *(self._identity.secrets if self._identity else ())):
            text = text.replace(key, "[key]")
        return text

    async def close(self) -> None:
        await self._session.close()


def _refuses_the_token(response: Response) -> bool:
    # AWS answers 403 to a security token that has expired.
    return response.status == 401 or (response.status == 403 and b"security token" in response.body)


def _headers(provider: Provider, key: str | None) -> CIMultiDict[str]:
    configured = provider.model.headers
    headers = CIMultiDict({"Content-Type": "application/json"} | provider.headers())
    if key and not any(KEY_PLACEHOLDER in value for value in configured.values()):
        headers["Authorization"] = f"Bearer {key}"
    headers.update({name: each.replace(KEY_PLACEHOLDER, key or "") for name, each in configured.items()})
    return headers


def _proxy_from_environment(url: URL) -> str | None:
    if urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _trust(ca_bundle: str | None, home: Path) -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca_bundle and "-----BEGIN" in ca_bundle:
            context.load_verify_locations(cadata=ca_bundle)
        elif ca_bundle:
            context.load_verify_locations(home / ca_bundle)
    except OSError as error:
        raise ManifestError(f"caBundle must be PEM text or the path of a PEM file: {error}") from None
    return context
