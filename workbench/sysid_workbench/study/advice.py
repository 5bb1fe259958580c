"""The library's advice names Python calls. On a page, it names the controls that do the same."""

import re

_RESAMPLE = "“resample to” under Data"
_OPTIONS = "under Reading options"
_CONTROLS = {
    r"data\.resample\(sample_time\)": _RESAMPLE,
    r"Use data\.resample\(([\d.e+-]+)\)": rf"Set {_RESAMPLE} to \1",
    r"Give step=,": "Give the rules a step,",
    r"Pass time=False": "Set time to “none”",
    r"pass time=False": "set time to “none”",
    r'decimal="," or decimal="\."': f"set decimal {_OPTIONS}",
    r"dayfirst=True or dayfirst=False": f"set dayfirst {_OPTIONS} to True or False",
    r'name it, as in separator=":"': f"give it as separator {_OPTIONS}",
    r"sheet= chooses another": f"choose another as sheet {_OPTIONS}",
    r"Pass header= with": f"Set header {_OPTIONS} to",
    r"Pass header=(\d+) (if .*?, or) header=0": rf"Set header {_OPTIONS} to \1 \2 to 0",
    r"a time column or a sample_time": f"a time column, or a sample_time {_OPTIONS}",
    r"Use predict\(data\), one step ahead": "It is shown one step ahead",
    r"Use model\.curves\(\) and model\.values\(\)": "See Shapes under Validate",
    r"Try equations\(\)( or, for a fuzzy model, rules\(\))?": "See Equations under Validate",
    r"; to compare with one, give baseline=train": "",
    r'by channel: \{"level": \(centres, widths\)\}': "by channel, as in level = [0, 5, 10], 3",
    r': wb\.plugin\("rule_builder", "qsim", qde=\.\.\., initial=\.\.\.\)': (
        ". Type it as qde, or under Qualitative"
    ),
    r'Choose an order estimator, as in order_estimator="bic"': "Choose an order_estimator",
}


def for_page(message: object) -> str:
    text = str(message)
    for call, control in _CONTROLS.items():
        text = re.sub(call, control, text)
    return text
