from jinja2 import pass_context


@pass_context
def signed(context, text):
    return f"{text} from {context['author']}"


class FilterModule:
    def filters(self):
        return {
            "wrap": lambda text, left, right="": f"{left}{text}{right}",
            "invert": lambda table: {value: key for key, value in table.items()},
            "signed": signed,
            "basename": lambda path: "the site's own",
            "crash": lambda number: number / 0,
        }
