"""The id of a remote or uploaded bot: `owner/name@version`."""


def get_owner(bot_id: str) -> str:
    return bot_id.partition("/")[0]


def strip_version(bot_id: str) -> str:
    """Return `owner/name`."""
    return bot_id.rpartition("@")[0]


def matches_bot_id(requested_id: str, bot_id: str) -> bool:
    """Whether `requested_id` is `bot_id`, or its `owner/name`, which stands for any version."""
    return requested_id in (bot_id, strip_version(bot_id))
