from deskhand_console.configuration.guides.common import NAME_HINT, audience
from deskhand_console.configuration.sheets import Entry, Group, Sheet

_READERS = audience("audience", "Who may read what is sent and returned", "By default, the organization.")
_PLACE = (
    Entry(
        "url",
        "Address",
        "It begins with https://, and tools' paths go after it. Credentials go to this server only.",
        required=True,
    ),
    _READERS,
    Entry(
        "allow_private_address",
        "It is on a private network",
        "Otherwise a private or loopback address is refused.",
        "check",
        default=False,
    ),
)
_KEY = (
    Entry("api_key.value", "Key", widget="secret"),
    Entry("api_key.header", "Header", "By default it is sent as a bearer token, in Authorization."),
)
_BASIC = (
    Entry("basic.username", "User name", may_be_empty=True),
    Entry("basic.password", "Password", widget="secret", may_be_empty=True),
)
_OAUTH = (
    Entry("oauth.token_url", "Token address"),
    Entry("oauth.authorize_url", "Sign-in address", "With it, a person signs in on the Connections page."),
    Entry("oauth.client_id", "Client id"),
    Entry("oauth.client_secret", "Client secret", widget="secret"),
    Entry("oauth.scopes", "Scopes", "One on each line.", "lines"),
)
_DATABASE = (
    Entry(
        "url", "Address", "postgresql:// or sqlserver://, then USER:PASSWORD@HOST:PORT/DATABASE.", "secret"
    ),
    _READERS,
    Entry("encrypt", "Use TLS", "The server's certificate and name are checked.", "check", default=True),
    Entry("allow_writes", "Tools may change data", widget="check", default=False),
)

SHEETS = {
    "connection": Sheet(
        "connections",
        "connection",
        "An outside system. If you point it at another server, give its secrets again.",
        NAME_HINT,
        (
            Group("", _PLACE),
            Group("API key", _KEY, variant="api_key"),
            Group("Password", _BASIC, variant="basic"),
            Group("OAuth", _OAUTH, variant="oauth"),
        ),
    ),
    "database": Sheet(
        "databases",
        "database",
        "Give it a login that can do no more than its tools need.",
        NAME_HINT,
        (Group("", _DATABASE),),
    ),
}
