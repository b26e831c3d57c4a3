"""The models that workers call, each under a tier name."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from swarmrun.common.plugins import CLOUD_AUTHS, PROVIDERS
from swarmrun.common.urls import host_of
from swarmrun.spec.base import JsonObject, Name, ObjectName, SpecModel, cel, choice
from swarmrun.spec.batches import batch_obstacle

URL_PATTERN = r"^https?://[^\s/]+[^\s]*$"
Url = Annotated[str, Field(pattern=URL_PATTERN, max_length=2048)]
Dollars = Annotated[float, Field(ge=0)]
HeaderValue = Annotated[str, Field(pattern=r"^[^\r\n]*$")]
_ONE_ADDRESS_FIELD = "set either baseURL or baseURLs"
_ONE_CREDENTIAL = "set either auth or apiKeySecretRef"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class SecretKeyRef(SpecModel):
    """One key of a Secret."""

    name: ObjectName
    """The Secret's name. Ignored when local."""
    key: Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253)]
    """The key in the Secret. When local, the environment variable of this name."""


class ModelRef(SpecModel):
    """A reference to a SwarmModel."""

    name: ObjectName
    """The SwarmModel's name."""


class Price(SpecModel):
    """US dollars per million tokens."""

    input_per_million: Dollars
    """The price of prompt tokens."""
    output_per_million: Dollars
    """The price of output tokens, reasoning included."""
    cached_input_per_million: Dollars | None = None
    """The price of prompt tokens read from the provider's cache. By default inputPerMillion."""
    cache_write_per_million: Dollars | None = None
    """The price of prompt tokens written to the provider's cache. By default 1.25 times inputPerMillion, or
    twice if params ask for a cache of an hour, and 2.5 times for one of twelve hours."""
    per_request: Dollars = 0
    """A fee in dollars for each call."""
    batch_share: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of these prices that a call in a batch costs. By default 0.5."""


class Model(SpecModel):
    """A model tier."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            ("!has(self.baseURL) || !has(self.baseURLs)", _ONE_ADDRESS_FIELD),
            ("!has(self.auth) || !has(self.apiKeySecretRef)", _ONE_CREDENTIAL),
        )
    )

    name: Name
    """The name by which workers choose this tier."""
    model_ref: ModelRef | None = None
    """A SwarmModel that gives every other field but fallback. When local, it is another document of the
    manifest's file, or is in the file of --models."""
    provider: Annotated[str, choice(PROVIDERS)] = "openai"
    """The API that the server speaks. openai is any server with Chat Completions, such as vLLM or Ollama,
    openai-responses is the Responses API, and anthropic is the Messages API."""
    model: Annotated[str, Field(min_length=1, max_length=256)]
    """The model's name at the provider. Required without modelRef."""
    base_url: Url | None = Field(None, alias="baseURL")
    """The API's address, such as http://127.0.0.1:8000/v1. By default the provider's own."""
    base_urls: Annotated[list[Url], Field(min_length=1, max_length=64)] | None = Field(None, alias="baseURLs")
    """In place of baseURL, several servers of the same model. Calls go to the least busy one that is up."""
    auth: Annotated[str, choice(CLOUD_AUTHS)] | None = None
    """In place of an API key, the cloud whose identity for this machine or pod authenticates the calls."""
    api_key_secret_ref: SecretKeyRef | None = None
    """Where the API key is. Without it no key is sent."""
    price: Price | None = None
    """What tokens cost. Optional for well-known models, and when the budget has no usd."""
    params: JsonObject = Field(default_factory=dict)
    """Passed through in each request's body, such as temperature."""
    prompt_cache: bool = True
    """Has the provider cache what calls have in common, and lets one call do so before the others start."""
    headers: dict[str, HeaderValue] = Field(default_factory=dict)
    """Extra HTTP headers. $API_KEY in a value stands for the key, in place of the bearer token."""
    proxy: Url | None = None
    """An HTTP proxy. By default HTTPS_PROXY, HTTP_PROXY and NO_PROXY decide."""
    ca_bundle: str | None = None
    """Certificates to trust beside the system's: PEM text, or a PEM file's path relative to the manifest."""
    max_in_flight: Annotated[int, Field(ge=1)] | None = None
    """The most calls at once to this tier from the whole swarm."""
    requests_per_minute: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """The most calls a minute from the whole swarm. Without it the server's limit is learnt."""
    tokens_per_minute: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """The most prompt and output tokens a minute from the whole swarm."""
    fallback: Name | None = None
    """The tier that takes this one's calls while its server is down or has asked the swarm to wait."""
    batch: bool | None = None
    """Send the calls through the provider's batch API, which costs half as much and may take a day."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.address:
            raise ValueError(f"the provider {self.provider} has no address of its own; set baseURL")
        if self.base_url and self.base_urls:
            raise ValueError(_ONE_ADDRESS_FIELD)
        if len({each.rstrip("/") for each in self.addresses}) < len(self.addresses):
            raise ValueError("baseURLs names a server twice")
        return self

    @model_validator(mode="after")
    def _keeps_its_token_safe(self) -> Self:
        if not self.auth:
            return self
        if self.api_key_secret_ref:
            raise ValueError(_ONE_CREDENTIAL)
        if not (self.base_url or self.base_urls):
            raise ValueError(f"auth: {self.auth} needs the model's address at that cloud; set baseURL")
        if any(each.startswith("http:") and host_of(each) not in _LOOPBACK for each in self.addresses):
            raise ValueError(f"auth: {self.auth} would send a credential unencrypted; use an https address")
        return self

    @model_validator(mode="after")
    def _has_one_authorization(self) -> Self:
        key_has_a_header = any("$API_KEY" in each for each in self.headers.values())
        is_bearer = self.auth or (self.api_key_secret_ref and not key_has_a_header)
        is_taken = is_bearer or "authorization" in map(str.lower, self.headers)
        if is_taken and any("@" in urlsplit(each).netloc for each in self.addresses):
            raise ValueError("a password in baseURL would replace the Authorization header; remove one")
        return self

    @model_validator(mode="after")
    def _has_a_batch_api(self) -> Self:
        if self.batch and (obstacle := batch_obstacle(self.provider, self.auth, self.addresses)):
            raise ValueError(f"batch: {obstacle}")
        return self

    @property
    def addresses(self) -> list[str]:
        return self.base_urls or [self.base_url or PROVIDERS[self.provider].DEFAULT_URL or ""]

    @property
    def address(self) -> str:
        """The address of the model's first server."""
        return self.addresses[0]

    def at(self, address: str) -> Self:
        """This model on only one of its servers."""
        return self.but(base_url=address, base_urls=None) if self.base_urls else self

    @property
    def embeds(self) -> bool:
        """Whether the model gives vectors, and not text."""
        return bool(PROVIDERS[self.provider].EMBEDS)

    @field_validator("params")
    @classmethod
    def _refuse_owned_params(cls, params: JsonObject, info: ValidationInfo) -> JsonObject:
        # The provider is absent if it failed its own validation, which is then reported instead.
        owned = PROVIDERS[info.data["provider"]].OWNED_PARAMS if "provider" in info.data else {}
        for name in params.keys() & owned.keys():
            raise ValueError(f"remove {name}: {owned[name]}")
        return params
