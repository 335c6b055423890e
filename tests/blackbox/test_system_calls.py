"""Every system call is allowed, brokered or refused on purpose."""

import ctypes
import platform
import re
import struct
from pathlib import Path

import pytest
from call_sequences import call_numbers
from guarding import python
from scene import BUILD, REPOSITORY

AUDIT_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# The kernel's functions for a 32-bit ABI, which the filter kills, and for no call at all.
FOR_NO_CALL_OF_OURS = re.compile(
    r".*(16|32|64)|ia32_.*|old.*|ni_syscall|gethostname|ipc|llseek|mmap_pgoff|nice|recv|send"
    r"|s[gs]etmask|signal|sigpending|sigprocmask|sigsuspend|socketcall|stime|sync_file_range2"
    r"|waitpid"
)


def source(path):
    return re.sub(r"/\*.*?\*/", "", (REPOSITORY / "src" / path).read_text(), flags=re.DOTALL)


def lists():
    """The names in each list of calls.h."""
    found = re.findall(r"(\w+)\[\] =(.*?);", source("jail/filter/calls.h"), re.DOTALL)
    return {name: re.findall(r"\w+", re.sub(r"#.*|__NR_", "", members)) for name, members in found}


def settled():
    found = lists()
    return found["harmless"] + found["harmless_numbers"] + found["absent"]


def rows():
    """Each trapped call, and the handler or refusal that table.c gives it."""
    return re.findall(r"\{CALL\((\w+)\), +(\w+(?:\(\w+\))?)", source("broker/table.c"))


def known_to_arm64():
    wanted = ["RENAMEAT", "NEW_STAT", "SET_GET_RLIMIT", "SYS_CLONE3", "MEMFD_SECRET"]
    generic = call_numbers(
        "-include", "asm-generic/unistd.h", *(f"-D__ARCH_WANT_{name}" for name in wanted)
    )
    return generic.keys() - {"syscalls", "arch_specific_syscall"}


def known_to_headers():
    return known_to_arm64() | call_numbers().keys() - {"syscalls", "arch_specific_syscall"}


def known_to_libseccomp():
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    names = {
        resolve(ctypes.c_uint32(architecture), number)
        for architecture in AUDIT_ARCHITECTURES.values()
        for number in range(1024)
    }
    return {name.decode() for name in names if name}


def known_to_the_kernel():
    """By the names of its functions, so that none is called. A weak one is only a placeholder."""
    symbols = Path("/proc/kallsyms")
    text = symbols.read_text() if symbols.exists() else ""
    names = set(re.findall(r" T __(?:x64|arm64)_sys_(\w+)$", text, re.MULTILINE))
    if not names:
        pytest.skip("this kernel does not list its functions")
    renamed = {"umount": "umount2", "arm64_personality": "personality"}
    names = {renamed.get(name, re.sub("^new(?=.?stat$|uname)", "", name)) for name in names}
    return {name for name in names if not FOR_NO_CALL_OF_OURS.fullmatch(name)}


@pytest.mark.parametrize("known", [known_to_headers, known_to_libseccomp, known_to_the_kernel])
def test_no_call_is_unlisted(known):
    names = known()
    assert len(names) > 250
    assert names - {*settled(), *dict(rows())} == set()


def test_rows_outside_a_condition_are_calls_that_arm64_has():
    common = re.sub(r"#ifdef.*?#endif", "", source("broker/table.c"), flags=re.DOTALL)
    newer = re.findall(r"__NR_(\w+)", source("broker/numbers.h"))
    assert set(re.findall(r"\{CALL\((\w+)", common)) - known_to_arm64() - set(newer) == set()


def test_no_call_has_two_fates_and_each_condition_has_a_row_behind_it():
    names = settled() + [name for name, _ in rows()]
    assert sorted(names) == sorted(set(names))
    conditional = set(re.findall(r'"(\w+)"', source("jail/filter/generate.c"))) & set(names)
    conditional |= {*lists()["signals"], *lists()["namespaced"]}
    assert len(conditional) > 30
    assert conditional - dict(rows()).keys() == set()


def answer(steps, architecture, number):
    """What a filter returns for a call, or None if that depends on the arguments."""
    words, at, value = struct.unpack("2I", struct.pack("iI", number, architecture)), 0, 0
    while True:
        code, if_true, if_false, constant = steps[at]
        at += 1
        if code == 0x06:
            return constant
        if code == 0x20 and constant >= 8:
            return None
        if code == 0x20:
            value = words[constant // 4]
        elif code == 0x05:
            at += constant
        else:
            holds = {0x15: value == constant, 0x25: value > constant, 0x35: value >= constant}
            at += if_true if holds[code] else if_false


@pytest.mark.parametrize("containment", range(4))
def test_the_filter_gives_every_number_the_fate_that_the_lists_ask_for(containment):
    allow, trap, absent, kill = 0x7FFF0000, 0x7FC00000, 0x50026, 0x80000000
    text = (BUILD / "generated/filters.inc").read_text().split(f"steps_{containment}[] =")[1]
    steps = [
        [int(field, 0) for field in step.split(",")]
        for step in re.findall(r"\{(\w+, \w+, \w+, \w+)\}", text.split(";")[0])
    ]
    found, numbers = lists(), call_numbers()
    allowed = found["harmless"] + found["harmless_numbers"]
    allowed += found["signals"] * (containment >= 1) + found["namespaced"] * (containment >= 2)
    fates = dict.fromkeys(re.findall(r'"(\w+)"[,}]', source("jail/filter/generate.c")))
    fates |= dict.fromkeys(allowed, allow) | dict.fromkeys(found["absent"], absent)
    fates = {numbers[name]: fate for name, fate in fates.items() if name in numbers}
    # Only the filter of apps names it.
    fates[numbers["shmget"]] = allow if containment >= 2 else trap
    ours = AUDIT_ARCHITECTURES[platform.machine()]
    tried = [*range(2048), 0x3FFFFFFF, -1]
    assert {n: answer(steps, ours, n) for n in tried} == {n: fates.get(n, trap) for n in tried}
    for other in {0x40000003, 0x40000028, *AUDIT_ARCHITECTURES.values()} - {ours}:
        assert {answer(steps, other, n) for n in tried} == {kill}
    x32 = {answer(steps, ours, 0x40000000 | n) for n in range(1024)}
    assert x32 == {kill if platform.machine() == "x86_64" else trap}


def test_each_refusal_is_ours_and_is_recorded(one_jail):
    """The arguments are no valid address, descriptor or option, so no call could do anything."""
    jail, errors = one_jail, {"FORBIDDEN": "EPERM", "ABSENT": "ENOSYS"}
    numbers = call_numbers() | {"system call 1000": 1000}
    refused = {
        name: errors.get(fate, fate[len("PROBED(") : -1])
        for name, fate in [*rows(), ("system call 1000", "ABSENT")]
        if not fate.startswith("asb_") and name in numbers
    }
    quiet = dict.fromkeys(lists()["absent"], "ENOSYS")
    first = {"prctl": 0x7F04}  # whose low byte is PR_SET_DUMPABLE's
    calls = [(numbers[name], first.get(name, -1)) for name in refused | quiet]
    results = python(
        jail,
        f"""
for call in {calls}:
    print(attempt(c, "syscall", *map(ctypes.c_long, [*call, -1, -1, -1, -1, -1])))
""",
    )
    expected = {name: code.replace("EOPNOTSUPP", "ENOTSUP") for name, code in refused.items()}
    assert dict(zip(refused | quiet, results, strict=True)) == expected | quiet
    assert {event["target"] for event in jail.events()} & {*refused, *quiet} == set(refused)
    forbidden = {name for name, fate in rows() if fate == "FORBIDDEN" and name in numbers}
    assert jail.findings() == {("AS008", name) for name in forbidden}


def test_a_delegation_or_an_unknown_fcntl_is_refused_on_record(one_jail):
    commands = 1040, 18, 40
    script = f'for n in {commands}: print(attempt(c, "fcntl", 0, n, bytes(8)))'
    assert python(one_jail, script) == ["EINVAL"] * 3
    assert all(one_jail.events(target=f"fcntl {command}") for command in commands)


def test_calls_that_only_look_reach_the_kernel(one_jail):
    names = "getxattrat listxattrat file_getattr statmount listmount lsm_get_self_attr"
    names += " name_to_handle_at process_madvise set_mempolicy_home_node mseal cachestat"
    numbers = [call_numbers()[name] for name in names.split()]
    python(one_jail, f'for n in {numbers}: attempt(c, "syscall", n, *[ctypes.c_long(-1)] * 6)')
    assert [event for event in one_jail.events() if event.get("rule") == "builtin.host"] == []
