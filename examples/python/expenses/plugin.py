"""Keeps track of what you spend, and hands it back as a spreadsheet."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from cattery import Context, ToolError, configure, llm_tool

Category = Literal["food", "home", "travel", "fun", "other"]
Month = Annotated[str, "Such as 2030-01.", {"pattern": r"^\d{4}-\d{2}$"}]


@dataclass
class Settings:
    currency: Annotated[str, "Written after each amount."] = "EUR"


configure(settings=Settings)


@llm_tool
def add(ctx: Context, what: str, amount: float, category: Category, day: date | None = None) -> dict[str, str]:
    """Note an expense that the user mentions.

    Args:
        what: A few words on what was bought.
        amount: What it cost; negative for a refund.
        day: Leave it out for today.
    """
    day = day or date.today()
    entry = {"day": day, "what": what, "category": category, "cents": round(amount * 100)}
    # The model may note several at once, and `update` loses none of them.
    rows: list[dict[str, Any]] = ctx.kv.update(f"{day:%Y-%m}", lambda rows: [*rows, entry], default=[])
    return {"month": f"{day:%Y-%m}", "total": money(ctx, sum(row["cents"] for row in rows))}


@llm_tool
def report(ctx: Context, month: Month) -> dict[str, str]:
    """Send the user a month's expenses as a CSV file, and get the total of each category."""
    rows = ctx.kv.get(month)
    if not rows:
        raise ToolError(f"nothing is noted for {month}; months with expenses: {list(ctx.kv.keys())}")

    sheet, totals = io.StringIO(), Counter[str]()
    writer = csv.writer(sheet)
    writer.writerow(["day", "what", "category", "amount"])
    for row in sorted(rows, key=lambda row: row["day"]):
        writer.writerow([row["day"], row["what"], row["category"], f"{row['cents'] / 100:.2f}"])
        totals[row["category"]] += row["cents"]

    name = f"expenses-{month}.csv"
    ctx.output.send_file(sheet.getvalue().encode(), name=name, history_text=f"Sent {name}.")
    return {category: money(ctx, cents) for category, cents in totals.most_common()}


def money(ctx: Context, cents: int) -> str:
    return f"{cents / 100:.2f} {ctx.settings['currency']}"
