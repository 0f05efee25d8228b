"""How much a file may hold. Each limit is far above real data, so that a wrong file is refused quickly."""

MAX_TEXT_CHARACTERS = 1_000_000  # one labelled text, cell or passage
MAX_LINE_CHARACTERS = 32_000_000  # one line; in JSON Lines that may be a whole book
MAX_FILE_CHARACTERS = 1_000_000_000  # a file that is read whole, after decompression; corpora are streamed
MAX_NESTING = 100  # levels of JSON or TOML
MAX_UPLOAD_BYTES = 200 * 2**20
