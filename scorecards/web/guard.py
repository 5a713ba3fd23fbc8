"""Only the link lets in. Every request passes here first, and every answer gets its headers."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scorecards.web.link import Secret, as_address

_LASTING = 400 * 86400  # The longest that a browser keeps a cookie.
_MAX_HOST = 260  # A name and a port. It has to fit in a QR code.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, secret: Secret, name: str | None) -> None:
        """`name` is one by which this machine may be called."""
        self._app, self._secret = app, secret
        self._names = {"localhost", name.lower()} if name else {"localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers = Request(scope), list(_HEADERS)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        in_link, in_cookie = request.query_params.get("k"), request.cookies.get(self._secret.cookie)
        given = next(filter(self._secret.is_given, filter(None, (in_link, in_cookie))), None)
        if why := self._why_not(request, given, bool(in_link or in_cookie)):
            return await PlainTextResponse(f"{why}\n", 403)(scope, receive, send_with_headers)
        if given == in_link:
            cookie = (
                f"{self._secret.cookie}={given}; Max-Age={_LASTING}; Path=/; HttpOnly; SameSite=Lax"
            )
            headers.append((b"set-cookie", cookie.encode()))
        scope["state"] = {"secret": given}
        await self._app(scope, receive, send_with_headers)

    def _why_not(self, request: Request, secret: str | None, has_tried: bool) -> str:
        authority, origin = request.headers.get("host", ""), request.headers.get("origin")
        host = host_of(authority)
        # Another site could point a name of its own at this machine, and would then pass for us.
        if len(authority) > _MAX_HOST or (host not in self._names and as_address(host) is None):
            return "This page is not served under that name. See scorecards serve --host."
        if origin != f"http://{authority}" and (origin or request.method not in ("GET", "HEAD")):
            return "This page takes no request from another."
        if secret is None and has_tried:
            return "This link is wrong, or has been replaced. Scan the code again."
        if secret is None:
            return "To come in, scan the code or open the link that scorecards serve prints."
        return ""


def host_of(authority: str) -> str:
    host, _, port = authority.lower().rpartition(":")
    return host if port.isdecimal() else authority.lower()
