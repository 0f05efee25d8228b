"""SVG whose text stays text and carries its fonts with it."""

import base64
import html
import io
import re
import unicodedata

from fontTools import subset
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from bertology.workbench.figures.paper.settings import PaperFigure

# Drawing programs ignore embedded fonts, and take the first of these that they have.
_STAND_INS = {"serif": "'Times New Roman', Times, serif", "sans": "'DejaVu Sans', Verdana, sans-serif"}


def to_svg(figure: PaperFigure, face: str) -> bytes:
    for label in figure.findobj(Text):
        if label.get_parse_math():  # as outlines, since the fonts of maths are not embedded
            label.set_path_effects([Normal()])
    figure.savefig(buffer := io.StringIO(), format="svg", metadata={"Date": None, "Creator": "bertology"})
    source = buffer.getvalue()
    text = html.unescape("".join(re.findall(r"<text [^>]*>([^<]*)</text>", source)))
    # A browser parts and joins characters as it shapes them, as with Tamil's vowels on both sides of a letter.
    text += unicodedata.normalize("NFKD", text) + unicodedata.normalize("NFC", text)
    rules = ["text { white-space: pre; unicode-bidi: plaintext; }"]
    for family, path in figure.fonts.files.items():
        options = subset.Options(flavor="woff", font_number=0, hinting=False)
        options.drop_tables += ["FFTM", "meta"]
        with subset.load_font(str(path), options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(text=text)
            subsetter.subset(font)
            subset.save_font(font, packed := io.BytesIO(), options)
        data = base64.b64encode(packed.getvalue()).decode()
        rules.append(f"@font-face {{ font-family: '{family}'; src: url(data:font/woff;base64,{data}); }}")
    last = list(figure.fonts.files)[-1]
    source = re.sub(r"<text [^>]*>", lambda tag: tag[0].replace(f"'{last}'", f"'{last}', {_STAND_INS[face]}"), source)
    return source.replace("</style>", "\n" + "\n".join(rules) + "\n</style>", 1).encode()
