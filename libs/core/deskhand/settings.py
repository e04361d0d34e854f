"""Process settings, from DESKHAND_* variables. What a tenant's agents do is in the catalog instead."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import SettingsConfigDict

from deskhand.errors import Invalid
from deskhand.hosts import checked_hosts
from deskhand.models import ModelSettings

BaseUrl = Annotated[str, Field(pattern=r"^https?://\S+$"), AfterValidator(lambda url: url.rstrip("/"))]


class Settings(ModelSettings):
    model_config = SettingsConfigDict(frozen=True)

    database_url: SecretStr | None = None
    database_connections: PositiveInt = 12
    secret_keys: SecretStr | None = None
    read_only: bool = False
    # Where tenants' admins may point the gateway, besides public web servers.
    private_hosts: Annotated[str, AfterValidator(checked_hosts)] | None = None

    kafka_bootstrap: str | None = None
    kafka_prefix: str = "deskhand."
    kafka_partitions: PositiveInt = 6
    kafka_replicas: PositiveInt | None = None
    kafka_session_seconds: PositiveFloat = 10
    kafka_security: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: Path | None = None

    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_prefix: str = Field("deskhand", pattern=r"^[\w-]{1,100}$")
    embedding_model: str | None = None
    embedding_folder: Path | None = None
    embedding_url: BaseUrl | None = None
    embedding_api_key: SecretStr | None = None
    data: Path = Path(".deskhand")

    host: str = "127.0.0.1"
    http_port: int = 8080
    grpc_port: int = 50051
    public_url: BaseUrl | None = None
    gateway_address: str | None = None
    knowledge_address: str | None = None
    orchestrator_address: str | None = None
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_ca_file: Path | None = None
    tls_require_client_cert: bool = False

    graph_url: BaseUrl = "https://graph.microsoft.com"
    login_url: BaseUrl = "https://login.microsoftonline.com"
    azure_federated_token_file: Path | None = Field(None, validation_alias="AZURE_FEDERATED_TOKEN_FILE")
    # The one tenant that may sign in with that token.
    workload_identity_tenant: str | None = None

    # Of a million tokens. The console shows no cost unless both are set.
    input_price: float | None = Field(None, ge=0, allow_inf_nan=False)
    output_price: float | None = Field(None, ge=0, allow_inf_nan=False)
    currency: str = Field("USD", min_length=1, max_length=8)
    trace_url: str | None = Field(None, pattern=r"^https?://\S*\{trace_id\}\S*$")

    requests_per_second: PositiveFloat = 5000
    sign_ins_per_second: PositiveFloat = 50
    events_in_flight: PositiveInt = 2048
    lease_seconds: PositiveFloat = 10
    linger_seconds: NonNegativeFloat = 0
    drain_seconds: PositiveFloat = 20
    poll_seconds: PositiveFloat = 30
    sweep_seconds: PositiveFloat = 300
    authorization_check_seconds: PositiveFloat = 60
    send_watch_seconds: PositiveFloat = 120

    @property
    def reachable_host(self) -> str:
        """How this machine reaches what listens on `host`."""
        return "localhost" if self.host in ("0.0.0.0", "::") else self.host


def required(value: SecretStr | str | None, name: str) -> str:
    """A setting that this process cannot start without."""
    if value is None:
        raise Invalid(f"Set DESKHAND_{name.upper()}.")
    return value.get_secret_value() if isinstance(value, SecretStr) else value
