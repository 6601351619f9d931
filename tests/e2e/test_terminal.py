"""`cattery chat`, on a screen in tmux and through pipes."""

import itertools
import os
import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.client import texts
from support.model import DEFAULT_REPLY, call, refuse, say
from support.paths import BINARY, sample
from support.pictures import BLUE, encoded, plain
from support.probe import image, probe, push, register, send_text, step
from support.tails import receipts
from support.waiting import PATIENCE, Gate, eventually

HINTS = "Enter send"


class Terminal:
    """The chat in a tmux server of its own. Once it has ended, the screen shows its exit code and the modes it left."""

    def __init__(self, socket: Path, host, flags: tuple[str, ...], width: int, height: int):
        self._command = ["tmux", "-u", "-f", os.devnull, "-S", socket]
        self._env = {**host.env, "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        script = (
            f'{shlex.join([str(BINARY), "chat", *flags])}; echo "ended with $? $(stty -a | grep -o ".icanon")"; cat'
        )
        self.tmux("new-session", "-d", "-x", str(width), "-y", str(height), "-c", str(host.folder), script)

    def tmux(self, *arguments: str) -> str:
        return subprocess.check_output([*self._command, *arguments], env=self._env, text=True, timeout=PATIENCE)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def type(self, text: str) -> None:
        self.press("-l", text)

    def say(self, text: str) -> None:
        self.type(text)
        self.press("Enter")

    def screen(self, colours: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def shows(self, *pieces: str, without: tuple[str, ...] = (), colours: bool = False) -> str:
        """The screen, once it holds the pieces in this order and nothing of `without`."""
        wanted, deadline = re.compile(".*".join(map(re.escape, pieces)), re.DOTALL), time.monotonic() + PATIENCE
        while not wanted.search(screen := self.screen(colours)) or any(piece in screen for piece in without):
            assert time.monotonic() < deadline, f"expected {pieces} without {without} on:\n{screen}"
            time.sleep(0.05)
        return screen

    def page_to(self, key: str, piece: str) -> str:
        def turned():
            return screen if piece in (screen := self.screen()) else self.press(key)

        return eventually(turned)


@pytest.fixture
def chat():
    """Opens the chat on a host's folder. Images are off, since `auto` waits for an answer that tmux does not give."""
    terminals: list[Terminal] = []
    # The path of a socket has to be short.
    with tempfile.TemporaryDirectory() as folder:

        def start(host, *flags: str, images: str = "off", width: int = 100, height: int = 30) -> Terminal:
            flags = ("--images", images, *flags)
            terminals.append(Terminal(Path(folder, str(len(terminals))), host, flags, width, height))
            terminals[-1].shows(HINTS)
            return terminals[-1]

        yield start
        for terminal in terminals:
            terminal.tmux("kill-server")


def events_of(host, handle: dict) -> list[str]:
    return [event["kind"] for event in host.row(handle["delivery_id"])["events"]]


def test_a_reply_streams_and_quitting_gives_the_terminal_back(host, model, chat):
    gate = Gate()
    model.script(say("First half", gate, ", second half."))
    terminal = chat(host, "--session", "desk")

    terminal.say("Tell me")
    terminal.shows("you", "Tell me", "assistant", "First half", "desk", "replying", without=("second half",))
    gate.open()
    assert terminal.shows("First half, second half.", without=("replying",)).count("First half") == 1
    terminal.press("C-c")

    terminal.shows("ended with 0  icanon", without=("Tell me",))
    assert texts(host.connect("desk").replay) == ["Tell me", "First half, second half."]


def test_new_lines_and_a_paste_make_one_message(host, model, chat):
    terminal = chat(host)

    terminal.press("Enter", "one", "M-Enter", "twx", "BSpace", "o", "C-j")
    terminal.tmux("set-buffer", "three\nfour")
    terminal.tmux("paste-buffer", "-p")
    terminal.shows("main", "one\ntwo\nthree\nfour", HINTS)
    terminal.press("Enter")

    terminal.shows("one\ntwo\nthree\nfour", DEFAULT_REPLY, "main")
    assert [prompt.text_from("user") for prompt in model.prompts.items] == ["one\ntwo\nthree\nfour"]


def test_escape_stops_a_reply_and_a_retry_replaces_it(host, model, chat):
    model.script(say("Cut short", Gate()), refuse(400, "the model is out of order"), say("Written again"))
    terminal = chat(host)
    terminal.say("Go")
    terminal.shows("Cut short")

    terminal.press("Escape")
    terminal.shows("Cut short", "interrupted", without=("replying",))
    terminal.press("C-r")
    terminal.shows("error", "out of order", without=("Cut short", "replying"))
    terminal.press("C-r")

    terminal.shows("Go", "Written again")
    assert texts(host.connect().replay) == ["Go", "Written again"]


def test_history_scrolls_back_beyond_the_first_page(host, chat):
    host.ok(*(send_text(f"Row {n:03}") for n in range(130)))
    terminal = chat(host, height=60)
    terminal.shows("Row 128", "Row 129", without=("Row 100",))

    top = terminal.page_to("PageUp", "Row 000")
    assert "scrolled up" in top
    assert re.findall(r"Row (\d+)", top)[:10] == [f"{n:03}" for n in range(10)]

    terminal.page_to("PageDown", "Row 129")
    terminal.shows("Row 129", without=("scrolled up",))


def test_what_arrives_does_not_move_a_screen_that_is_scrolled_up(host, chat):
    host.ok(*(send_text(f"Row {n:03}") for n in range(40)))
    terminal, witness = chat(host), chat(host)
    terminal.shows("Row 039")
    terminal.press("PageUp")
    before = re.findall(r"Row \d+", terminal.shows("scrolled up", HINTS))

    host.ok(send_text("Newer"), send_text("Newest"))
    witness.shows("Newest")
    terminal.type("draft")

    assert re.findall(r"Row \d+", terminal.shows("draft")) == before


def test_progress_replaces_itself_and_pushes_and_notices_stand_apart(start_host, model, checkpoint, chat):
    host = start_host(grants=checkpoint.grants)
    steps = [step("progress", text="Reading"), step("progress", text="Writing"), checkpoint.step]
    model.script(call(probe(*steps, step("notice", text="Saved"))))
    terminal = chat(host)

    terminal.say("Go")
    terminal.shows("running run", "probe: Writing", without=("Reading",))
    checkpoint.open()
    terminal.shows("· Saved", DEFAULT_REPLY, without=("Writing", "running"))
    host.ok(push("The kettle boils"), push("A toast", visibility=("hud",)), send_text("Hidden", visible=False))
    host.ok(send_text("Last"))

    assert "Hidden" not in terminal.shows(DEFAULT_REPLY, "[probe]\nThe kettle boils", "[probe] A toast", "Last")


def test_wide_characters_wrap_whole_and_a_resize_wraps_them_again(host, model, chat):
    words = "猫" * 45 + "🐈" * 5
    model.script(say(words))
    terminal = chat(host, width=41)

    terminal.say("你好 é")
    terminal.shows("你好 é", "\n".join([words[:20], words[20:40], words[40:]]))
    terminal.tmux("resize-window", "-x", "3", "-y", "2")
    terminal.shows(without=("猫猫",))
    terminal.tmux("resize-window", "-x", "110", "-y", "12")

    assert HINTS in terminal.shows("你好 é", words, HINTS).splitlines()[11]
    assert model.latest.text_from("user") == "你好 é"


def test_escape_sequences_in_a_message_do_not_reach_the_terminal(host, model, chat):
    hostile = "Before \x1b]2;retitled\x07\x1b[2J\x9b2J after"
    model.default = say(hostile)
    terminal = chat(host)

    terminal.say("Go")

    terminal.shows("Go", "Before", "after")
    assert "retitled" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    assert not set("\x1b\x07\x9b") & set(host.cli("chat", stdin="Again\n").stdout)


def test_where_images_show_a_tail_is_drawn_under_its_reply_and_kept(host, model, chat):
    (host.workspace() / "sky.png").write_bytes(encoded(plain(BLUE, (200, 100))))
    model.script(call(probe(register("sticker", image("sky.png")))), say("Here you are"))
    client, terminal = host.connect(), chat(host, images="halfblocks")

    terminal.say("A sticker, please")

    terminal.shows("Here you are", "2;{};{};{}m".format(*BLUE), without=("/media/",), colours=True)
    assert client.expect(reply_tail=..., seq=...)["blocks"][0]["mime"] == "image/png"
    picture = host.ok(step("send_image", source="red.png", caption="In red"))
    sound = host.ok(step("send_audio", source="tone.wav", caption="A beep"))
    terminal.shows("\nIn red", "[audio: A beep]", sound["url"], without=("[image",))
    assert (events_of(host, picture), events_of(host, sound)) == ([], ["degraded"])


@pytest.mark.parametrize("images", ["auto", "off"])
def test_where_they_do_not_an_image_is_a_link_and_no_tail_is_taken(host, model, chat, images):
    model.script(call(probe(register())))
    terminal = chat(host, images=images, width=140)
    terminal.say("A sticker, please")
    terminal.shows(DEFAULT_REPLY)

    picture = host.ok(step("send_image", source="red.png", caption="In red"))

    terminal.shows(f"[image: In red] {host.url}{picture['url']}")
    assert events_of(host, picture) == ["degraded"]
    assert receipts(model) == [{"supported": False}]


def test_it_rejoins_a_restarted_host_and_sends_what_was_typed_meanwhile(host, model, chat):
    model.script(say("First answer"), say("Second answer"))
    terminal = chat(host)
    terminal.say("Before")
    terminal.shows("First answer", without=("replying",))

    host.kill()
    terminal.shows("reconnecting")
    terminal.say("Meanwhile")
    host.start()

    screen = terminal.shows("Before", "First answer", "Meanwhile", "Second answer", without=("reconnecting",))
    assert screen.count("First answer") == 1


def test_with_no_host_it_starts_one_that_a_second_chat_joins(prepare_host, chat):
    host = prepare_host({"model": None}, plugins=["echo"])
    terminal = chat(host)

    terminal.say('/echo {"value": "on the screen"}')
    terminal.shows("I ran `echo`", "on the screen", without=("replying",))
    piped = host.cli("chat", stdin='/echo {"value": "through a pipe"}\n')

    assert "through a pipe" in piped.stdout
    terminal.shows("through a pipe", "I ran `echo`")


def test_through_pipes_each_line_gets_its_whole_reply_and_history_is_not_repeated(host, model):
    numbers = itertools.count(1)
    model.default = lambda _: say("Answer ", str(next(numbers)))

    first, second = (host.cli("chat", stdin=lines).stdout for lines in ("\ufeffOne\r\n\n二\n", "No final newline"))

    assert (first, second) == ("Answer 1\nAnswer 2\n", "Answer 3\n")
    assert texts(host.connect().replay, role="user") == ["One", "二", "No final newline"]


def test_through_pipes_media_is_a_link_and_progress_goes_to_stderr(host, model):
    model.script(call(probe(step("progress", text="Drawing"), step("send_image", source="red.png", caption="Red"))))

    done = host.cli("chat", stdin="Go\n")

    picture, reply = done.stdout.splitlines()
    assert (reply, done.stderr) == (DEFAULT_REPLY, "Drawing\n")
    assert host.media(picture.removeprefix("[image: Red] ")) == sample("red.png")


def test_through_pipes_a_failed_reply_gives_exit_code_1_after_the_other_lines(host, model):
    model.script(refuse(400, "the model is out of order"))

    done = host.cli("chat", stdin="One\nTwo\n", check=False)

    assert (done.returncode, done.stdout) == (1, f"{DEFAULT_REPLY}\n")
    assert "out of order" in done.stderr


def test_through_pipes_a_push_is_printed_while_it_waits_and_a_stopped_host_ends_it(host):
    piped = host.spawn("chat", stdin=subprocess.PIPE, bufsize=0)
    piped.popen.stdin.write(b"Hello\n")
    piped.stdout.wait_for(DEFAULT_REPLY)

    host.ok(push("The kettle boils"))
    assert piped.stdout[1] == "[probe] The kettle boils"
    host.stop()

    assert piped.popen.wait(PATIENCE) == 1
    piped.stderr.wait_for("closed the connection")
