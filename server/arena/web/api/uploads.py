"""/api/submissions, /api/versions and /api/outputs. An owner reads only its own; the admin reads all."""

import tempfile
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from cogmatch.protocol.api.arena import Name, Page, fold_name
from cogmatch.protocol.api.uploads import ActiveBot, BotVersion, NewSubmission, SeatOutput, Submission
from cogmatch.protocol.text.names import find_game
from cogmatch.server.arena.models.bot_ids import get_owner
from cogmatch.server.arena.queries import outputs, submissions, versions
from cogmatch.server.arena.queries.paging import PageRequest, paginate_list
from cogmatch.server.arena.web.access import (
    BEARER,
    PRIVATE_HEADERS,
    CurrentKeyOwner,
    CurrentNode,
    VisibleOwner,
)
from cogmatch.server.arena.web.inputs import (
    Pagination,
    describe_body,
    make_not_found_error,
    read_body,
    validate_id,
)
from cogmatch.server.sandbox.bundle import MAX_ARCHIVE_BYTES
from cogmatch.server.sandbox.limits import format_size

router = APIRouter(tags=["uploads"], dependencies=[BEARER])

MAX_OUTPUTS_PER_PAGE = 20
"""Each item can hold the whole output of a match."""
BINARY_CONTENT: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}


SubmissionId = Annotated[int, Path(ge=0, lt=2**31)]


@router.post(
    "/submissions",
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/octet-stream": BINARY_CONTENT}}
    },
)
async def create_submission(
    request: Request,
    node: CurrentNode,
    key_owner: CurrentKeyOwner,
    game: str,
    name: Name = "bot",
    filename: Annotated[
        str, Query(max_length=255, description="Unless it ends in .zip, the body is the bot's only file.")
    ] = "bot.zip",
    command: Annotated[str | None, Query(description="Starts a program in another language.")] = None,
) -> Submission:
    """Upload a bot. Poll the submission until its validation match has accepted or rejected it."""
    if not node.submissions:
        raise HTTPException(403, "this arena takes no uploads; its host can start it with --uploads")
    details = NewSubmission(game=game, name=name, filename=filename, command=command)
    async with node.submissions.reserve_upload(key_owner.owner):
        with tempfile.TemporaryFile() as file:  # Slow uploads must not hold memory.
            async for chunk in request.stream():
                if file.tell() + len(chunk) > MAX_ARCHIVE_BYTES:
                    detail = f"the upload is larger than the limit of {format_size(MAX_ARCHIVE_BYTES)}"
                    raise HTTPException(413, detail, {"Connection": "close"})
                file.write(chunk)
            file.seek(0)
            return await node.submissions.submit_bot(key_owner, details, file)


@router.get("/submissions")
async def list_submissions(
    node: CurrentNode, owner: VisibleOwner, pagination: Pagination
) -> Page[Submission]:
    return await node.store.run_query(submissions.list_submissions, owner, _limit_page(pagination))


@router.get("/submissions/{submission}")
async def get_submission(node: CurrentNode, owner: VisibleOwner, submission: SubmissionId) -> Submission:
    found = await node.store.run_query(submissions.get_submission, submission)
    if found and owner in (None, found.owner):
        return found
    raise make_not_found_error("submission")


@router.get(
    "/submissions/{submission}/bundle.zip",
    response_class=Response,
    responses={200: {"content": {"application/zip": BINARY_CONTENT}}},
)
async def download_bundle(node: CurrentNode, owner: VisibleOwner, submission: SubmissionId) -> Response:
    """The files of an accepted submission."""
    if (found := await get_submission(node, owner, submission)).status != "accepted":
        raise HTTPException(409, f"this submission is {found.status}, so it has no stored bundle")
    bundle = await node.store.run_query(submissions.load_bundle, found.digest)
    return Response(bundle.archive, headers=PRIVATE_HEADERS, media_type="application/zip")


@router.get("/versions")
async def list_versions(
    node: CurrentNode, owner: VisibleOwner, game: str, pagination: Pagination
) -> Page[BotVersion]:
    """Uploaded and remote versions, newest first."""
    all_versions = await node.store.run_query(versions.list_versions, find_game(game).name, owner)
    items, next_cursor = paginate_list(all_versions, pagination)
    return Page[BotVersion](items=items, next=next_cursor)


@router.put("/versions/active", openapi_extra=describe_body(ActiveBot))
async def activate_version(request: Request, node: CurrentNode, owner: VisibleOwner) -> BotVersion:
    """The selection lasts until the owner's next accepted submission in that game."""
    selection = await read_body(request, ActiveBot, max_bytes=4096)
    game, bot_id = find_game(selection.game).name, fold_name(selection.bot)
    if owner and "/" not in bot_id:
        bot_id = f"{owner}/{bot_id}"
    if not bot_id.isprintable() or not (
        version := await node.store.commit_change(
            versions.activate_version, game, owner or get_owner(bot_id), bot_id
        )
    ):
        raise make_not_found_error(f"version of yours in {game}; name one as NAME@VERSION")
    return version


@router.get("/outputs")
async def list_outputs(
    node: CurrentNode,
    owner: VisibleOwner,
    pagination: Pagination,
    match: Annotated[str | None, Query(description="A match's id.")] = None,
    bot: Annotated[str | None, Query(pattern=r"^[^\x00]*$", description="`owner/name@version`")] = None,
) -> Page[SeatOutput]:
    """What uploaded bots wrote to stdout and stderr, one item per seat and match, newest first."""
    if match is not None:
        validate_id("match", match)
        await node.match_manager.wait_for_outputs(match)
    filters = outputs.OutputFilter(owner, match, bot and fold_name(bot))
    return await node.store.run_query(outputs.list_outputs, filters, _limit_page(pagination))


def _limit_page(pagination: PageRequest) -> PageRequest:
    return pagination._replace(limit=min(pagination.limit, MAX_OUTPUTS_PER_PAGE))
