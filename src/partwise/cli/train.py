"""Learn a world model. The same command resumes a run that was stopped, and a larger budget extends it.
Every setting of a method is a flag: `partwise train howm --help` lists them.
"""

from argparse import SUPPRESS, BooleanOptionalAction, Namespace
from dataclasses import fields

from partwise.api import METHODS, preset_of, train
from partwise.cli.arguments import Parser, add_device, add_env_kwargs, add_seed
from partwise.core.errors import unknown
from partwise.report.tables import aligned, run_facts


def declare(parser: Parser) -> None:
    parser.add_argument("method", metavar="METHOD", help=f"{', '.join(METHODS)}, or your own as my_package:MyMethod")
    parser.add_argument(
        "data", metavar="DATA|ENV_ID", help="a recording (folder, .npz, .h5), or a world to collect from"
    )
    parser.add_argument("--out", required=True, metavar="RUN", help="the run's folder")
    _add_options(parser)


def _add_options(parser: Parser) -> None:
    presets = "; ".join(f"{method}: {', '.join(names)}" for method, names in METHODS.items())
    parser.add_argument("--preset", default="default", help=presets)
    parser.add_argument("--minutes", type=float, help="take as many steps as fit in this time")
    parser.add_argument("--init", metavar="RUN", help="start from this run's weights")
    add_env_kwargs(parser)
    add_seed(parser)
    add_device(parser)


def parse(parser: Parser, argv: list[str]) -> Namespace:
    """The method and its preset are read first, as they decide which other flags there are."""
    first = Parser(prog=parser.prog, add_help=False)
    first.add_argument("method", nargs="?")
    first.add_argument("--out")
    _add_options(first)
    chosen, names = first.parse_known_args(argv)[0], []
    if chosen.method:
        settings, group = preset_of(chosen.method, chosen.preset), parser.add_argument_group("settings")
        for field in fields(settings):
            default = getattr(settings, field.name)
            meaning = f"{field.metadata.get('help', '')} (default: {default})".replace("%", "%%")
            kind = {"action": BooleanOptionalAction} if isinstance(default, bool) else {"type": type(default)}
            group.add_argument(_flag(field.name), default=SUPPRESS, help=meaning, **kind)
            names.append(field.name)
    args, strange = parser.parse_known_args(argv)
    if strange:
        raise unknown("argument", strange[0], map(_flag, [*names, *vars(chosen)]))
    args.settings = {name: getattr(args, name) for name in names if hasattr(args, name)}
    return args


def run(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in ("seed", "preset", "minutes", "device", "init")}
    model = train(args.method, args.data, args.out, env_kwargs=dict(args.env_kwargs), **options, **args.settings)
    print(aligned([("run", args.out), *run_facts(model.run).items(), *model.facts().items()], numbers=False))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
