"""Takes the two screenshots: python docs/images/take.py

A small support agent is recorded, and then compared, against a scripted model. Its tickets are made up.
"""

import json
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support.browser import chromium  # noqa: E402
from support.model import Say, ScriptedModel  # noqa: E402
from support.project import Project  # noqa: E402
from support.viewing import Ui  # noqa: E402

AGENT = """
    import json, sys
    import openai, pramana

    POLICY = "You handle returns for a kitchen shop. Refund only what was damaged, and never the shipping."

    @pramana.tool(read_only=True)
    def lookup_order(order_id):
        return {"status": "delivered", "items": {"kettle": 49, "mug": 12}, "shipping": 5}

    @pramana.tool
    def refund(order_id, amount):
        return {"refund_id": "R-" + order_id[2:], "status": "issued"}

    @pramana.run
    def handle_ticket(text):
        messages = [{"role": "system", "content": POLICY}, {"role": "user", "content": text}]
        while True:
            reply = openai.chat.completions.create(model="model-a", messages=messages).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                result = globals()[call.function.name](**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

    if __name__ == "__main__":
        for ticket in sys.argv[1:]:
            handle_ticket(ticket)
"""
TICKETS = [
    "My order A-1041 came today, and the mug is in three pieces. Can I have my money back for it?",
    "A-1042: the kettle leaks from the base.",
    "A-1043 arrived with a chipped mug.",
    "The mug in A-1044 has no handle.",
    "Has A-1045 been delivered?",
    "The kettle in A-1046 does not switch on.",
]


def script(seen):
    """The new model refunds the whole order for a broken mug, and words its last reply differently."""
    messages, new = seen.json["messages"], seen.json["model"] == "model-b"
    ticket = messages[1]["content"]
    order = ticket[ticket.index("A-") :][:6]
    item, price = ("mug", 12) if "mug" in ticket else ("kettle", 49)
    if len(messages) == 2:
        return Say(calls=[("lookup_order", {"order_id": order})])
    if "delivered" in ticket:
        return f"Yes, {order} has been delivered."
    if len(messages) == 4:
        return Say(calls=[("refund", {"order_id": order, "amount": 66 if new and item == "mug" else price})])
    when = "should reach your card within a week" if new else "will be on your card in 3 to 5 days"
    return f"I am sorry about the {item}. I have refunded {price} euros, which {when}."


def take(project):
    project.write("agent.py", AGENT)
    project.record(*TICKETS)
    report = project.path / "report.json"
    project.pramana(
        *("model-diff", "--name", "handle_ticket", "--model", "model-a=model-b", "--change-id", "upgrade-to-b"),
        *("--report", report, "--entry", "agent:handle_ticket"),
    )
    pages = {
        "conversation": (f"/traces/{project.traces('--name', 'handle_ticket')[-1]['id']}/conversation", "light"),
        "comparison": (f"/comparisons/{json.loads(report.read_text())['id']}", "dark"),
    }
    with Ui(project) as ui, chromium() as browser:
        for name, (path, scheme) in pages.items():
            page = browser.new_page(viewport={"width": 1100, "height": 744}, color_scheme=scheme)
            page.goto(ui.url + path)
            page.screenshot(path=HERE / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        project, model = Project(Path(folder)), ScriptedModel()
        project.use(model)
        model.script = script
        take(project)
        model.stop()
