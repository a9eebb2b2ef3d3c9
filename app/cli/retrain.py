"""`spotcast retrain`: the weekly update, with its promotion gate."""

from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spotcast.app.cli import options
from spotcast.app.cli.extras import require_train_extra
from spotcast.app.cli.threads import use_one_blas_thread

if TYPE_CHECKING:
    from spotcast.model.bundle import Bundle
    from spotcast.model.data.table import Table
    from spotcast.training.retrain import Drift, Verdict
    from spotcast.training.store.versions import Store


@options.with_reader
def retrain(
    reader: options.Reader,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]", help="All the history you have. Without files, --market is fetched."
        ),
    ] = None,
    models: Annotated[
        Path, typer.Option(metavar="DIR", envvar="SPOTCAST_MODELS", help="The folder that `serve` is given.")
    ] = Path("models"),
    name: Annotated[
        str | None, typer.Option(help="The model's folder in DIR.", show_default="the market")
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Return to the last version instead.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Score and report, but promote nothing.")
    ] = False,
    hourly: Annotated[bool, typer.Option("--hourly", help="Average finer prices into hours.")] = False,
    since: Annotated[
        datetime | None,
        typer.Option(
            "--from", formats=["%Y-%m-%d"], metavar="DATE", help="Fetch back to this day. At first: 3 years."
        ),
    ] = None,
    half_life: Annotated[int, typer.Option(min=1, help="Days in which a day's weight halves.")] = 90,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same model.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Update a market's model on the newest data, and promote it only if it is better."""
    use_one_blas_thread()
    from spotcast.model.data.align import align, read_prices
    from spotcast.model.data.markets import find_market
    from spotcast.model.data.series import HOUR
    from spotcast.model.errors import InputError
    from spotcast.training.store.versions import Store

    market = reader.market
    name = name or (find_market(market, None, None).name if market else None)
    if rollback:
        if files or dry_run or not name:
            raise InputError("--rollback", "needs --market or --name, and takes neither files nor --dry-run")
        return _roll_back(Store(models, name), as_json)
    require_train_extra()

    table = None
    if files:
        if since:
            raise InputError("--from", "is for a live market; files are read whole")
        reading = reader.read(files)
        step = HOUR if hourly else read_prices(reading.market, reading.prices).model_step
        table = align(reading.market, reading.prices, reading.covariates, step)
        name = name or reading.market.name
    elif not market:
        raise InputError("FILE", "give files, or a live market such as --market DE-LU")
    elif given := [option for option, value in asdict(reader).items() if value and option != "market"]:
        raise InputError("--" + given[0].replace("_", "-"), "is for files, and none was given")
    if not name:
        raise InputError("--name", "give the model's folder a name, or give --market")

    store = Store(models, name)
    with store.locked():
        own = store.current()
        table = table or _fetch(store, market or "", hourly, since.date() if since else None)
        incumbent = _incumbent(own, table.step)
        from spotcast.training.retrain import challenge

        verdict = challenge(table, incumbent, store.path.name, half_life, seed)
        serving = store.promote(verdict.winner, incumbent) if verdict.winner and not dry_run else incumbent
    report = _json if as_json else _text
    typer.echo(report(verdict, table, incumbent, serving))


def _roll_back(store: "Store", as_json: bool) -> None:
    import json

    with store.locked():
        model = store.rollback().manifest.id
    typer.echo(json.dumps({"model": model}) if as_json else f"Rolled {store.path} back to {model}")


def _incumbent(own: "Bundle | None", step: int) -> "Bundle":
    from spotcast.model.bundle import bundled
    from spotcast.model.data.duration import format_step
    from spotcast.model.errors import InputError

    if own and own.manifest.step != step:
        steps = f"{own.path} forecasts at {format_step(own.manifest.step)}, but these prices need "
        raise InputError("prices", f"{steps}{format_step(step)}; see --hourly, or give another --name")
    return own or next(bundle for bundle in bundled() if bundle.manifest.step == step)


def _fetch(store: "Store", market: str, hourly: bool, since: date | None) -> "Table":
    from spotcast.app.live.history import download
    from spotcast.app.live.zones import find_zone
    from spotcast.app.settings import read_settings
    from spotcast.model.data.series import HOUR
    from spotcast.model.errors import InputError
    from spotcast.training.store.archive import extend

    zone, tomorrow = find_zone(market), datetime.now(UTC).date() + timedelta(1)
    if since and not date(2015, 1, 1) <= since <= tomorrow:
        raise InputError("--from", f"expected a day from 2015 to {tomorrow}, found {since}")

    def say(line: str) -> None:
        typer.echo(line, err=True)

    def fetch(first: date, step: int | None) -> "Table":
        return download(read_settings(), zone, first, tomorrow, say, HOUR if hourly else step)

    table = extend(store.work / f"{zone.name}{'-hourly' * hourly}.npz", zone.market, fetch, since)
    for notice in table.notices:
        say(f"warning: {notice.message}")
    return table


def _dates(verdict: "Verdict", table: "Table") -> list[str]:
    from spotcast.model.data.time import show

    return [show(table.market.timezone, day)[:10] for day in verdict.days]


def _json(verdict: "Verdict", table: "Table", incumbent: "Bundle", serving: "Bundle") -> str:
    import json

    drift = verdict.drift
    report = {
        "promoted": serving is not incumbent,
        "reason": verdict.reason,
        "model": serving.manifest.id,
        "previous": incumbent.manifest.id,
        "days": _dates(verdict, table),
        "incumbent": verdict.incumbent and asdict(verdict.incumbent),
        "candidate": verdict.candidate and asdict(verdict.candidate),
        "drift": drift and asdict(drift) | {"large": drift.is_large},
    }
    return json.dumps(report)


def _text(verdict: "Verdict", table: "Table", incumbent: "Bundle", serving: "Bundle") -> str:
    lines = []
    if dates := _dates(verdict, table):
        lines.append(f"Scored on {len(dates)} days that neither was fitted on, {dates[0]} to {dates[-1]}")
    for role, score in (("incumbent", verdict.incumbent), ("candidate", verdict.candidate)):
        if score:
            band = f"the 80% band held {score.coverage:.0%}"
            lines.append(f"  {role}: MAE {score.mae:.5g}, pinball {score.pinball:.5g}, {band}")
    if verdict.drift:
        lines.append(_drift(verdict.drift))
    if serving is not incumbent:
        lines.append(f"Promoted {serving.manifest.id} to {serving.path}, in place of {incumbent.manifest.id}")
    else:
        lines.append(
            f"Kept {incumbent.manifest.id}{' (dry run)' if verdict.winner else ''}: {verdict.reason}"
        )
    return "\n".join(lines)


def _drift(drift: "Drift") -> str:
    if drift.recorded_mae is None:
        return "Drift: unknown; the incumbent's manifest records no error on held-out days"
    line = f"MAE {drift.mae:.4g} against {drift.recorded_mae:.4g} in its manifest"
    if drift.recorded_coverage is not None:
        line += f"; coverage {drift.coverage:.0%} against {drift.recorded_coverage:.0%}"
    return f"Drift{' (LARGE)' if drift.is_large else ''}: {line}"
