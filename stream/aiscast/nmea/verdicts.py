"""What can become of a line. The names are the reasons that users see."""

IGNORED = ("blank", "comment", "header", "other_sentence", "time_line")
REJECTED = (
    *("noise", "line_too_long", "malformed", "no_checksum", "bad_checksum", "bad_time"),
    *("bad_fragment", "incomplete_message", "short_payload", "unknown_type"),
)
REASONS = IGNORED + REJECTED

BLANK, COMMENT, HEADER, OTHER_SENTENCE, TIME_LINE = range(len(IGNORED))
(
    NOISE,
    LINE_TOO_LONG,
    MALFORMED,
    NO_CHECKSUM,
    BAD_CHECKSUM,
    BAD_TIME,
    BAD_FRAGMENT,
    INCOMPLETE_MESSAGE,
    SHORT_PAYLOAD,
    UNKNOWN_TYPE,
) = range(len(IGNORED), len(REASONS))
GOOD, JSON, BEAT, RECORDING_HEADER = range(len(REASONS), len(REASONS) + 4)
