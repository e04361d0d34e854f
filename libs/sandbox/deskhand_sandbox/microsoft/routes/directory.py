"""Users, groups and who belongs to which."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from aiohttp import web

from deskhand_sandbox.microsoft.directory import Contact, Entry, Group, User
from deskhand_sandbox.microsoft.errors import GraphError, bad_request
from deskhand_sandbox.microsoft.web import odata
from deskhand_sandbox.microsoft.web.call import Call, Json, Payload, json_response
from deskhand_sandbox.microsoft.web.routing import Routes

routes = Routes()
USERS = "User.Read.All"
GROUPS = "GroupMember.Read.All"
PAGING = "$select $top $skiptoken"


def _proxy_addresses(entry: Entry) -> list[str]:
    return [f"SMTP:{entry.address}", *(f"smtp:{alias}" for alias in entry.aliases)]


class Kind(NamedTuple):
    name: str
    role: str
    properties: dict[str, Callable[[Any], Any]]
    only_by_select: frozenset[str] = frozenset()


_COMMON: dict[str, Callable[[Any], Any]] = {
    "id": lambda entry: entry.id,
    "displayName": lambda entry: entry.name,
    "mail": lambda entry: entry.address,
    "proxyAddresses": _proxy_addresses,
}
_SEARCHABLE = ("givenName", "surname", "jobTitle", "department")


def _profile(name: str, unset: object = None) -> Callable[[User], Any]:
    return lambda user: user.profile.get(name, unset)


_KINDS: dict[type[Entry], Kind] = {
    User: Kind(
        "user",
        USERS,
        {
            **_COMMON,
            **{name: _profile(name) for name in (*_SEARCHABLE, "officeLocation", "mobilePhone")},
            "businessPhones": _profile("businessPhones", []),
            "userPrincipalName": lambda user: user.principal_name,
            "userType": lambda user: "Guest" if user.guest else "Member",
            "accountEnabled": lambda user: user.enabled,
        },
        frozenset({"proxyAddresses", "userType", "accountEnabled", "department"}),
    ),
    Group: Kind(
        "group",
        GROUPS,
        {
            **_COMMON,
            "mailEnabled": lambda group: True,
            "securityEnabled": lambda group: False,
            "groupTypes": lambda group: [],
        },
    ),
    Contact: Kind("orgContact", "OrgContact.Read.All", _COMMON),
}
_FIELDS = {
    "id": odata.Field(str, _COMMON["id"]),
    "mail": odata.Field(str, _COMMON["mail"]),
    "displayname": odata.Field(str, _COMMON["displayName"]),
    "proxyaddresses": odata.Field(odata.STRINGS, _proxy_addresses),
}
_USER_FIELDS = {
    **_FIELDS,
    **{name.lower(): odata.Field(str, _profile(name, "")) for name in _SEARCHABLE},
    "userprincipalname": odata.Field(str, _KINDS[User].properties["userPrincipalName"]),
    "usertype": odata.Field(str, _KINDS[User].properties["userType"]),
    "accountenabled": odata.Field(bool, _KINDS[User].properties["accountEnabled"]),
}


@routes.on("GET", "/users", USERS, f"$filter {PAGING}")
async def list_users(call: Call) -> web.Response:
    return _page(call, _filtered(call, User, _USER_FIELDS), User)


@routes.on("GET", "/users/{user}", USERS, "$select")
async def get_user(call: Call) -> web.Response:
    return json_response(_view(call, User)(_user(call)))


@routes.on("GET", "/users/{user}/manager", USERS, "$select")
async def get_manager(call: Call) -> web.Response:
    manager = call.org.entries.get(_user(call).manager_id or "")
    if manager is None:
        raise _not_found("manager")
    return json_response(_view(call, None)(manager))


@routes.on("GET", "/users/{user}/directReports", USERS, PAGING)
async def list_reports(call: Call) -> web.Response:
    boss, entries = _user(call), call.org.entries.values()
    return _page(call, [it for it in entries if isinstance(it, User) and it.manager_id == boss.id], None)


@routes.on("GET", "/users/{user}/transitiveMemberOf[/group]", USERS, PAGING)
async def list_memberships(call: Call) -> web.Response:
    return _page(call, call.org.transitive_groups(_user(call)), None)


@routes.on("GET", "/groups", GROUPS, f"$filter {PAGING}")
async def list_groups(call: Call) -> web.Response:
    return _page(call, _filtered(call, Group, _FIELDS), Group)


@routes.on("GET", "/groups/{group}", GROUPS, "$select")
async def get_group(call: Call) -> web.Response:
    return json_response(_view(call, Group)(_group(call)))


@routes.on("GET", "/groups/{group}/transitiveMembers", GROUPS, PAGING)
async def list_members(call: Call) -> web.Response:
    return _page(call, call.org.transitive_members(_group(call)), None)


class Translation(Payload):
    input_ids: list[str]
    source_id_type: str
    target_id_type: str


@routes.on("POST", "/users/{user}/translateExchangeIds", USERS)
async def translate_ids(call: Call) -> web.Response:
    box, asked = call.open_mailbox(call.path["user"], USERS), call.payload(Translation)
    attributes = {"restId": "ordinary_id", "restImmutableEntryId": "id"}
    source, target = attributes.get(asked.source_id_type), attributes.get(asked.target_id_type)
    if not source or not target or not 0 < len(asked.input_ids) <= 1000:
        raise bad_request(f"Give 1 to 1,000 IDs, with the types {' and '.join(attributes)}.")
    results: list[Json] = []
    for source_id in asked.input_ids:
        message = box.find_message(source_id)
        if message and getattr(message, source) == source_id:
            results.append({"sourceId": source_id, "targetId": getattr(message, target)})
        else:
            error = {"code": "ErrorItemNotFound", "message": f"No item has this {asked.source_id_type}."}
            results.append({"sourceId": source_id, "errorDetails": error})
    return json_response({"value": results})


def _user(call: Call) -> User:
    if user := call.org.find_user(call.path["user"]):
        return user
    raise _not_found(call.path["user"])


def _group(call: Call) -> Group:
    key = call.path["group"]
    if "@" in key:
        raise bad_request(f"Invalid object identifier '{key}'.", "Request_BadRequest")
    group = call.org.entries.get(key.lower())
    if not isinstance(group, Group):
        raise _not_found(key)
    return group


def _not_found(name: str) -> GraphError:
    return GraphError(404, "Request_ResourceNotFound", f"Resource '{name}' does not exist.")


def _filtered(call: Call, kind: type[Entry], fields: dict[str, odata.Field]) -> list[Entry]:
    if "$filter" not in call.query:
        return [entry for entry in call.org.entries.values() if isinstance(entry, kind)]
    condition = odata.parse_filter(call.query["$filter"])
    if not _is_basic(condition):
        raise bad_request("Only eq, startswith, any, and and or are supported.", "Request_UnsupportedQuery")
    matches = odata.compile_filter(condition, fields, "Request_UnsupportedQuery")
    addresses = list(map(_address_in, odata.leaves(condition)))
    entries = dict.fromkeys(map(call.org.find, addresses)) if all(addresses) else call.org.entries.values()
    return [entry for entry in entries if isinstance(entry, kind) and matches(entry)]


def _address_in(leaf: odata.Comparison | odata.AnyOf) -> str:
    """The address that an entry must have to match, if there is one. It spares a search of all entries."""
    match leaf:
        case odata.Comparison("mail", "eq", str(address)):
            return address
        case odata.AnyOf("proxyaddresses", odata.Comparison("", "eq", str(proxy))):
            return proxy.partition(":")[2]
    return ""


def _is_basic(condition: odata.Condition) -> bool:
    """Whether the directory answers it without advanced queries."""
    if isinstance(condition, odata.Logic):
        return condition.operator != "not" and all(map(_is_basic, condition.operands))
    if isinstance(condition, odata.AnyOf):
        return _is_basic(condition.condition)
    return condition.operator in ("eq", "startswith")


def _page(call: Call, entries: Sequence[Entry], only: type[Entry] | None) -> web.Response:
    return call.page(entries, _view(call, only), size=100, most=999, cursor="$skiptoken")


def _view(call: Call, only: type[Entry] | None) -> Callable[[Entry], Json]:
    """Shows entries of one type; or, with None, of any type and marked with it."""
    known = [name for kind in ([_KINDS[only]] if only else _KINDS.values()) for name in kind.properties]
    selected = odata.parse_select(call.query.get("$select"), known, ())

    def show(entry: Entry) -> Json:
        kind = _KINDS[type(entry)]
        names = selected or [name for name in kind.properties if name not in kind.only_by_select]
        # A member whose type the application may not read is listed, with nothing but its ID.
        readable = call.holds(kind.role)
        shown = {
            name: kind.properties[name](entry) if readable or name == "id" else None
            for name in names
            if name in kind.properties
        }
        return shown if only else {"@odata.type": f"#microsoft.graph.{kind.name}", **shown}

    return show
