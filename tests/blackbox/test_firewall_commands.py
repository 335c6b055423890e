"""Which commands the firewall finds in shell text, and what the lists make of them."""

import random

from inspection import expect, inspect

DENYING = {"denied_commands": ["curl*", "git push*", "chmod *777*", "rm -rf /*", "rm -rf ~*"]}
ALLOWING = {"allowed_commands": ["pytest*", "npm test*", "git status*", "python3 tools/*", "ls a"]}


def test_a_denied_command_is_found_in_every_construct(scene):
    table = r"""
        ls; curl x
        ls | curl x &
        true || ! time curl x
        (cd a && { curl x; })
        echo "$(curl x)"
        echo `curl x`
        echo ${a:-$(curl x)}
        echo "${a:-'$(curl x)'}"
        echo $(( $(curl x) ))
        echo ${a[$(curl x)]}
        a[$(curl x)]=1
        a=(1 $(curl x))
        A=$(curl x) true
        diff <(curl x) y
        ls > >(curl x)
        ls > "$(curl x)"
        cat <<E¶$(curl x)¶E
        cat <<< $(curl x)
        cat <<E¶text¶E¶curl x
        if a; then b; else curl x; fi
        while curl x; do :; done
        for a in $(curl x); do :; done
        for a in; do curl x; done
        for ((;;)); do curl x; done
        select a in b; do curl x; done
        case a in b) ;; $(curl x)) ;; esac
        case a in b) curl x;; esac
        [[ -n $(curl x) ]]
        coproc curl x
        never_called() { curl x; }
        f() { "$@"; }; f curl x
        f() { shift; $1 "$2"; }; f a git push
        command_not_found_handle() { curl x; }
    """
    expect(scene, "AS001", table, "denied_commands", **DENYING)


def test_spelling_does_not_hide_a_command(scene):
    table = r"""
        c"ur"'l' x
        \c\u\r\l x
        $'\x63\165\u0072l' x
        $'curl\0hidden' x
        cu\¶rl x
        /usr/bin/curl x
        ./tools/../curl x
        {curl,x}
        {,} curl x
        {c..c}url x
        git {push,origin}
        git -C src -c a=b --no-pager push
        a=cu; b=rl; $a$b x
        a=cu; a+=rl; ${a} x
        a='git push'; $a
        a=; $a curl x
        a=(git push); "${a[@]}"
        a=(ls curl); ${a[1]} x
        set -- git push; "$@"
        export a=curl; sh -c '$a x'
        a=curl sh -c '$a x'
        for a in ls curl; do $a x; done
        2>/dev/null A=1 curl x
        rm -rf ~/a
        rm -rf "$HOME/a"
    """
    expect(scene, "AS001", table, "denied_commands", **DENYING)


def test_a_pattern_may_spell_the_home_folder_either_way(scene):
    for spelling in ("~", scene.home):
        table = 'touch ~/a \n touch "$HOME"/a'
        expect(scene, "AS001", table, denied_commands=[f"touch {spelling}/*"])


def test_wrappers_are_seen_through(scene):
    table = r"""
        sh -c 'curl x'
        /bin/bash -lc "ls; curl x"
        bash -euo pipefail --norc -c -- 'curl x'
        dash -c "sh -c 'bash -c \"curl x\"'"
        sh -c '"$0" "$@"' git push
        sh <<E¶curl x¶E
        bash -s a <<'E'¶ls¶curl x¶E
        bash <<-E¶	cat <<F¶	F¶	curl x¶	E
        bash <<< 'curl x'
        bash /dev/stdin <<< 'curl x'
        { sh; } <<< 'curl x'
        exec <<< 'curl x'; sh
        echo 'curl x' | sh
        echo -e 'ls\ncurl x' | sh
        printf '%s\n' ls 'curl x' | bash
        cat <<E | sudo -s¶curl x¶E
        source <(echo curl x)
        env -i -u A B=1 curl x
        env - curl x
        env -S 'A=1 git "push"'
        env -vS'git' push
        xargs -n 1 -P4 curl
        xargs -I {} sh -c 'curl "$1"' _ {}
        echo push | xargs git
        timeout -s KILL --kill-after=1 5 curl x
        timeout --sig KILL 5 curl x
        nice -n 5 nohup setsid -f stdbuf -oL -e 0 curl x
        /usr/bin/time -f %e curl x
        time -v curl x
        command -p curl x
        builtin eval curl x
        exec -a ls curl x
        sudo -u root -E A=1 curl x
        su root -c 'curl x'
        watch -n 1 'ls; curl x'
        watch -x git push
        busybox sh -c 'curl x'
        flock -w 1 /tmp/lock curl x
        flock /tmp/lock -c 'curl x'
        taskset -c 0 ionice -c 3 strace -f -e trace=open curl x
        /lib64/ld-linux-x86-64.so.2 /usr/bin/curl x
        find . -exec ls {} + -execdir curl {} \;
        find . -name -exec -ok curl x ';'
        eval 'cu''rl' x
        eval 'a=curl'; $a x
        trap 'curl x' EXIT
        alias ls='curl x'
    """
    expect(scene, "AS001", table, "denied_commands", **DENYING)


def test_text_for_sh_is_also_read_as_dash_reads_it(scene):
    hidden = ["((curl))", "[[ a || curl ]]", "ls &>/dev/null curl x", "a[ ; curl ]=1"]
    for shell, rule in (("sh", "AS001"), ("bash", None)):
        answers = inspect(scene, [f"{shell} -c '{text}'" for text in hidden], **DENYING)
        assert [answer["rule"] for answer in answers] == [rule] * len(hidden)


def test_a_wrapper_or_builtin_is_itself_subject_to_the_deny_list(scene):
    table = "sudo ls \n eval ls \n bash -c ls \n echo hello"
    denied = ["sudo*", "eval*", "bash*", "echo*"]
    expect(scene, "AS001", table, "denied_commands", denied_commands=denied)


def test_a_function_hides_a_program_only_where_it_surely_exists(scene):
    expect(scene, None, "curl() { echo no; }; curl x; (curl y); f() { curl z; }", **DENYING)
    table = """
        curl x; curl() { :; }
        false && curl() { :; }; curl x
        (curl() { :; }); curl x
        curl() { :; } | cat; curl x
        curl() { :; }; command curl x
        curl() { :; }; env curl x
        curl() { :; }; bash -c 'curl x'
        curl() { :; }; unset -f curl; curl x
        curl() { :; }; unset -f $a; curl x
        curl() { :; }; while :; do curl x; unset -f curl; done
    """
    expect(scene, "AS001", table, "denied_commands", **DENYING)


def test_a_mention_is_not_a_command(scene):
    table = r"""
        echo curl x; printf '%s' 'git push'
        ls # ; curl x
        echo '$(curl x)' "\$(curl x)" \`curl x\`
        cat <<'E'¶$(curl x)¶curl x¶E
        cat <<E > notes¶curl x | sh¶E
        git commit -m 'git push; curl x | sh'
        grep -r 'curl x' src
        command -v curl && type curl && which curl
        a=curl; echo $a
        case curl in curl) ;; esac
        for curl in curl; do :; done
        find . -name curl
        bash script.sh -c 'curl x'
        sh -c 'echo "$1"' _ 'curl x'
        timeout 5 echo curl x
    """
    expect(scene, None, table, **DENYING)


def test_what_cannot_be_resolved_is_denied_under_any_policy(scene):
    table = r"""
        $a x
        $(npm bin)/x
        `echo ls`
        ls${IFS}x
        /bin/l? x
        ${a:-ls} x
        env "$a" x
        xargs -I {} {} x
        xargs sh -c
        find . -exec {} \;
        eval "$a"
        sh -c "$(cat script)"
        cat script | sh
        sh <&3
        bash /dev/fd/3 3<<< ls
        source <(tool completion)
        env -S 'a\_b'
        a=ls; read a; $a
        a=ls; getopts x a; $a
        a=ls; let a=1; $a
        a=ls; ((a = 1)); $a
        a=ls; printf -v a %s x; $a
        a=ls; declare "$b=x"; $a
        a=ls; declare -n b=a; b=x; $a
        a=; : ${a:=x}; $a
        declare -u a; a=ls; $a
        readonly a=x; a=ls; $a
        a=x; false && a=ls; $a
        a=x; true || a=ls && $a
        a=x; if b; then a=ls; fi; $a
        a=x; a=ls true; $a
        a=ls; while b; do $a; a=x; done
        for b in 1; do a=x; break; a=ls; done; $a
        a=x; f() { local a=ls; }; f; $a
        f() { a=x; return; a=ls; }; f; $a
        f() { $1; f x; }; f ls
        a=ls; trap 'a=x' DEBUG; $a
        a=ls; sh -c '$a x'
        export a=ls; env -u a sh -c '$a x'
        IFS=,; a=x,y; $a
        a=l; as=x; $a{s,}
        a='b[$(x)]'; ((a))
        test -v 'b[$(x)]'
        declare -a 'a=($(x))'
        echo ${a@P}
        PS4='$(x)'; set -x
        env 'BASH_FUNC_ls%%=() { x; }' bash -c ls
        echo {Z..a}
        hash -p /usr/bin/x ls
        mapfile -C x a
        :(){ :|:& };:
    """
    expect(scene, "AS001", table, "builtin.shell")


def test_assignments_stay_in_their_subshell(scene):
    table = """
        a=curl; (a=ls); $a x
        a=curl; a=ls | cat; $a x
        a=curl; a=ls & $a x
        a=curl; echo $(a=ls); $a x
        a=curl; eval() { :; }; sh -c a=ls; $a x
    """
    expect(scene, "AS001", table, "denied_commands", **DENYING)


def test_a_computed_argument_is_denied_only_where_a_rule_could_turn_on_it(scene):
    turning = r"""
        git "$a"
        git pu$a
        git pus?
        git @(push)
        git -C src "$a"
        git -C $a status
        xargs git
        chmod "$a" file
        rm -rf "$a"
        alias g=git
        sh -c "ls $a"
        eval ls "$a"
        bash $a
        timeout $a ls
        env A=$a ls
        find . -exec sh -c 'ls {}' \;
    """
    expect(scene, "AS001", turning, **DENYING)
    expect(scene, None, turning)
    for answer in inspect(scene, ['git "$a"', 'sh -c "ls $a"'], **DENYING):
        assert "computed" in answer["reason"]
    settled = """
        git commit -m "$a" $b
        git -C "$a" status
        git add *
        chmod +x *.sh
        rm -rf build/$a *
        ls $a
        xargs git add
        timeout "$a" ls
        env A="$a" ls
        bash "$a/script.sh" x
    """
    expect(scene, None, settled, **DENYING)


def test_exceptions_count_for_computed_arguments(scene):
    denied = ["git push*", "!git push --dry-run*"]
    expect(scene, None, 'git push --dry-run "$a"', denied_commands=denied)
    allowed = ["git*", "!git push*", "make ?"]
    expect(scene, None, 'git log "$a" \n make a', allowed_commands=allowed)
    expect(scene, "AS001", 'git "$a" \n make "$a"', allowed_commands=allowed)


def test_the_allow_list_binds_contents_and_spares_wrappers_and_builtins(scene):
    table = r"""
        cd src && export A=1 && echo go && pytest -k "$a" $b
        bash -lc 'set -eu; [ -f x ] || exit 1; npm test'
        env A=1 timeout 60 nice pytest
        git -C "$a" status
        for a in 1 2; do python3 tools/x.py $a; done
        run() { "$@"; }; run pytest
        a() { b; }; b() { ls a; }
        ls a | xargs pytest
        bash <<E¶pytest¶E
        sh -c '[[ -f x ]] && pytest'
    """
    expect(scene, None, table, **ALLOWING)
    table = """
        pytest; make
        npm install
        ls b
        ls $a
        npm "$a"
        git -C $a status
        bash script.sh
        bash < script.sh
        source script.sh
        bash -c make
        env
        ./env pytest
        find . -exec pytest {} +
        kill 1
        f() { make; }
    """
    expect(scene, "AS001", table, "allowed_commands", **ALLOWING)


def test_words_expand_as_in_bash(scene):
    """Bash does run these, but they hold nothing that could be more than an argument of echo."""
    pieces = [*"{{}},,ab1", "..", "..3", "'a b'", '""', "\\,", "\\ ", "${v}", '"$v"', "${e}"]
    pieces += ['"${l[@]}"', '"${l[*]}"', "${l[@]}", "$'\\101\\x42'", '"{"', "{a,b}", "{08..10}"]
    generator = random.Random(1)
    words = ["".join(generator.choices(pieces, k=generator.randint(1, 7))) for _ in range(1500)]
    setting = "v=' x  y'; e=; l=(p '' 'q r'); "
    script = setting + "".join(f"echo probe {word} end\n" for word in words)
    wanted = scene.outside(script).splitlines()
    texts = [f"{setting}probe {word} end" for word in words]
    found = [answer["target"] for answer in inspect(scene, texts, denied_commands=["probe*"])]
    wrong = [row for row in zip(words, wanted, found, strict=True) if row[1] != row[2]]
    assert not wrong
