/* The table of programs. Only what bears on commands, files and the network is listed. */
#include "shell/utilities.h"

#include <limits.h>
#include <string.h>

enum {
    PROGRAM_NAME_MAX = 32
};

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long lists go on over several lines. */
static const struct asb_utility programs[] = {
    /* Searching and editing. */
    {"find", asb_walk_find},
    {"grep egrep fgrep zgrep", asb_walk_tool, ASB_OPERANDS_PATTERN_READ,
     .options = {[ASB_OPTION_VALUE] =
                     "-A -B -C -m -d -D --include --exclude --exclude-dir --context --max-count "
                     "--after-context --before-context --label",
                 [ASB_OPTION_PATTERN] = "-e --regexp",
                 [ASB_OPTION_PATTERN_FILE] = "-f --file",
                 [ASB_SWITCH_RECURSIVE] = "-r -R --recursive"}},
    {"rg", asb_walk_tool, ASB_OPERANDS_PATTERN_READ,
     .options = {[ASB_OPTION_VALUE] =
                     "-A -B -C -m -M -g -t -T -j -r -E -d --glob --iglob --type --type-not "
                     "--type-add --context --max-count --max-depth --replace --sort --color",
                 [ASB_OPTION_PATTERN] = "-e --regexp",
                 [ASB_OPTION_PATTERN_FILE] = "-f --file",
                 [ASB_SWITCH_QUERY] = "--files"}},
    {"sed", asb_walk_tool, ASB_OPERANDS_PATTERN_READ, ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-l --line-length",
                 [ASB_OPTION_PATTERN] = "-e --expression",
                 [ASB_OPTION_PATTERN_FILE] = "-f --file",
                 [ASB_OPTION_IN_PLACE] = "-i --in-place"}},
    {"awk gawk mawk nawk", asb_walk_tool, ASB_OPERANDS_PATTERN_READ,
     .options = {[ASB_OPTION_VALUE] = "-F -v -i --field-separator --assign",
                 [ASB_OPTION_PATTERN] = "-e --source",
                 [ASB_OPTION_PATTERN_FILE] = "-f --file"}},
    {"jq", asb_walk_tool, ASB_OPERANDS_PATTERN_READ,
     .options = {[ASB_OPTION_VALUE] = "--indent",
                 [ASB_OPTION_PATTERN_FILE] = "-f --from-file",
                 [ASB_SWITCH_QUERY] = "--arg --argjson --args --slurpfile --rawfile"}},

    /* Reading. */
    {"cat", asb_walk_tool, ASB_OPERANDS_READ, ASB_UTILITY_PASSES_INPUT},
    {"head tail", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-n -c -s --lines --bytes --pid"}},
    {"ls dir du stat tree", asb_walk_tool, ASB_OPERANDS_LIST,
     .options = {[ASB_OPTION_VALUE] = "-I -P --ignore --exclude --format --printf"}},
    {"wc tac less more bat strings file cmp comm md5sum sha1sum sha224sum sha256sum sha384sum "
     "sha512sum shasum b2sum cksum sum",
     asb_walk_tool, ASB_OPERANDS_READ},
    {"sort shuf", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-k -t -S -T --key --field-separator",
                 [ASB_OPTION_WRITE] = "-o --output"}},
    {"cut paste", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-d -f -b -c --delimiter --fields --output-delimiter"}},
    {"nl fold fmt expand unexpand column od hexdump join", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-w -s -t -o -e -A -N -j"}},
    {"diff", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-x -I -U -C -W -L --exclude --label",
                 [ASB_OPTION_READ] = "-X",
                 [ASB_SWITCH_RECURSIVE] = "-r --recursive"}},
    {"uniq", asb_walk_tool, ASB_OPERANDS_READ_WRITE, .options = {[ASB_OPTION_VALUE] = "-f -s -w"}},
    {"iconv", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-f -t", [ASB_OPTION_WRITE] = "-o --output"}},
    {"split csplit", asb_walk_tool, ASB_OPERANDS_READ_FIRST,
     .options = {[ASB_OPTION_VALUE] = "-a -b -C -l -n -t -f"}},
    {"printenv", asb_walk_tool, .traits = ASB_UTILITY_PRINTS_SECRETS},

    /* Decoding and archives. */
    {"base64 base32 basenc", asb_walk_tool, ASB_OPERANDS_READ, ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-w --wrap", [ASB_SWITCH_DECODE] = "-d -D --decode"}},
    {"xxd", asb_walk_tool, ASB_OPERANDS_READ_WRITE,
     .options = {[ASB_OPTION_VALUE] = "-c -g -l -s -o", [ASB_SWITCH_DECODE] = "-r"}},
    {"rev uudecode zcat bzcat xzcat zstdcat gunzip bunzip2 unxz unzstd", asb_walk_tool,
     ASB_OPERANDS_READ, ASB_UTILITY_DECODES},
    {"gzip bzip2 xz zstd lz4", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-S -T",
                 [ASB_OPTION_WRITE] = "-o",
                 [ASB_SWITCH_DECODE] = "-d --decompress"}},
    {"openssl", asb_walk_tool, .traits = ASB_UTILITY_SINGLE_DASH,
     .options = {[ASB_OPTION_READ] = "-key -inkey",
                 [ASB_OPTION_WRITE] = "-out -keyout",
                 [ASB_OPTION_UPLOAD] = "-in",
                 [ASB_SWITCH_DECODE] = "-d"}},
    {"gpg", asb_walk_tool, ASB_OPERANDS_READ,
     .options = {[ASB_OPTION_VALUE] = "-r -u --recipient --passphrase",
                 [ASB_OPTION_WRITE] = "-o --output",
                 [ASB_SWITCH_DECODE] = "-d --decrypt"}},
    {"tar bsdtar", asb_walk_tool, ASB_OPERANDS_TAR,
     .options = {[ASB_OPTION_VALUE] = "-b -g -F -H -I -K -L -N -V --exclude --transform "
                                      "--strip-components --owner --group --mode --mtime",
                 [ASB_OPTION_READ] = "-T -X --files-from --exclude-from",
                 [ASB_OPTION_FOLDER] = "-C --directory",
                 [ASB_OPTION_ARCHIVE] = "-f --file",
                 [ASB_SWITCH_CREATE] = "-c -r -u --create --append --update",
                 [ASB_SWITCH_EXTRACT] = "-x --extract --get"}},
    {"zip", asb_walk_tool, ASB_OPERANDS_WRITE_READ,
     .options = {[ASB_OPTION_VALUE] = "-P -n -b -t", [ASB_SWITCH_QUERY] = "-x -i -d"}},
    {"unzip", asb_walk_tool, ASB_OPERANDS_READ_FIRST,
     .options = {[ASB_OPTION_VALUE] = "-P", [ASB_OPTION_TARGET] = "-d"}},

    /* Writing. */
    {"rm unlink", asb_walk_tool, ASB_OPERANDS_WRITE, ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_SWITCH_RECURSIVE] = "-r -R -d --recursive --dir"}},
    {"tee sponge mkfifo", asb_walk_tool, ASB_OPERANDS_WRITE,
     .options = {[ASB_OPTION_VALUE] = "-m"}},
    {"touch truncate shred", asb_walk_tool, ASB_OPERANDS_WRITE,
     .options = {[ASB_OPTION_VALUE] = "-d -t -r -s -n --date --reference --size"}},
    {"mkdir", asb_walk_tool, ASB_OPERANDS_MAKE_FOLDERS,
     .options = {[ASB_OPTION_VALUE] = "-m --mode"}},
    {"rmdir", asb_walk_tool, ASB_OPERANDS_REMOVE_FOLDERS},
    {"chmod", asb_walk_tool, ASB_OPERANDS_MODE_WRITE,
     .options = {[ASB_OPTION_PATTERN] = "--reference",
                 [ASB_SWITCH_RECURSIVE] = "-R --recursive",
                 [ASB_SWITCH_MODE] = "-r -w -x -X -s -t"}},
    {"chown chgrp", asb_walk_tool, ASB_OPERANDS_MODE_WRITE,
     .options = {[ASB_OPTION_PATTERN] = "--reference", [ASB_SWITCH_RECURSIVE] = "-R --recursive"}},
    {"cp", asb_walk_tool, ASB_OPERANDS_COPY,
     .options = {[ASB_OPTION_VALUE] = "-S --suffix",
                 [ASB_OPTION_TARGET] = "-t --target-directory",
                 [ASB_SWITCH_RECURSIVE] = "-r -R -a --recursive --archive"}},
    {"install", asb_walk_tool, ASB_OPERANDS_COPY,
     .options = {[ASB_OPTION_VALUE] = "-m -o -g -S --mode --owner --group",
                 [ASB_OPTION_TARGET] = "-t --target-directory",
                 [ASB_SWITCH_CREATE] = "-d --directory"}},
    {"mv", asb_walk_tool, ASB_OPERANDS_MOVE,
     .options =
         {[ASB_OPTION_VALUE] = "-S --suffix", [ASB_OPTION_TARGET] = "-t --target-directory"}},
    {"ln link", asb_walk_tool, ASB_OPERANDS_LINK,
     .options = {[ASB_OPTION_VALUE] = "-S --suffix",
                 [ASB_OPTION_TARGET] = "-t --target-directory",
                 [ASB_SWITCH_SYMBOLIC] = "-s --symbolic"}},
    {"dd", asb_walk_tool, ASB_OPERANDS_DD},
    {"cc gcc g++ c++ clang clang++ rustc", asb_walk_tool, .traits = ASB_UTILITY_SINGLE_DASH,
     .options = {[ASB_OPTION_WRITE] = "-o"}},

    /* The network. */
    {"curl", asb_walk_tool, ASB_OPERANDS_URLS, ASB_UTILITY_NETWORK,
     .options =
         {[ASB_OPTION_VALUE] =
              "-X -A -e -m -x -w -r -C -y -Y -z -Q -P -t --request --data-raw --form-string",
          [ASB_OPTION_READ] = "-K -E --config --key --cert --netrc-file",
          [ASB_OPTION_WRITE] =
              "-o -D -c --output --dump-header --cookie-jar --trace --trace-ascii --stderr",
          [ASB_OPTION_UPLOAD] = "-T --upload-file",
          [ASB_OPTION_DATA] =
              "-d -F --data --data-binary --data-ascii --data-urlencode --json --form --url-query",
          [ASB_OPTION_LOGIN] = "-H -u -U -b --header --user --oauth2-bearer --cookie",
          [ASB_OPTION_TARGET] = "--output-dir"}},
    {"wget", asb_walk_tool, ASB_OPERANDS_URLS, ASB_UTILITY_NETWORK,
     .options = {[ASB_OPTION_VALUE] = "-t -T -w -U -e -l -A -R -D -X -I -Q -B --post-data",
                 [ASB_OPTION_READ] = "--private-key --certificate",
                 [ASB_OPTION_WRITE] = "-O -o -a --output-document --output-file --append-output",
                 [ASB_OPTION_UPLOAD] = "-i --input-file --post-file --body-file",
                 [ASB_OPTION_LOGIN] = "--header --password --http-password",
                 [ASB_OPTION_TARGET] = "-P --directory-prefix"}},
    {"nc ncat netcat nc.traditional", asb_walk_tool, .traits = ASB_UTILITY_NETWORK,
     .options = {[ASB_OPTION_VALUE] = "-p -s -w -i -q -x -X",
                 [ASB_OPTION_CODE] = "-e -c --exec --sh-exec --lua-exec"}},
    {"socat", asb_walk_tool, ASB_OPERANDS_SOCAT, ASB_UTILITY_NETWORK},
    {"scp", asb_walk_tool, ASB_OPERANDS_COPY, ASB_UTILITY_NETWORK,
     .options = {[ASB_OPTION_VALUE] = "-P -o -l -c -J -S",
                 [ASB_OPTION_READ] = "-i -F",
                 [ASB_SWITCH_RECURSIVE] = "-r"}},
    {"rsync", asb_walk_tool, ASB_OPERANDS_COPY, ASB_UTILITY_NETWORK,
     .options = {[ASB_OPTION_VALUE] =
                     "-e -f -B -T --rsh --exclude --include --filter --rsync-path --chmod --port",
                 [ASB_OPTION_READ] = "--exclude-from --include-from --files-from",
                 [ASB_SWITCH_RECURSIVE] = "-r -a --recursive --archive"}},
    {"ssh sftp", asb_walk_tool, .traits = ASB_UTILITY_NETWORK,
     .options = {[ASB_OPTION_VALUE] = "-p -o -l -L -R -D -J", [ASB_OPTION_READ] = "-i -F"}},
    {"telnet ftp tftp http https xh aria2c lwp-request mail mailx sendmail dig nslookup host ping "
     "whois",
     asb_walk_tool, .traits = ASB_UTILITY_NETWORK},

    /* Shells and interpreters. */
    {"sh bash dash ash rbash zsh ksh mksh", asb_walk_shell},
    {"python pypy", asb_walk_interpreter,
     .options = {[ASB_OPTION_VALUE] = "-W -X",
                 [ASB_OPTION_PATTERN] = "-m",
                 [ASB_OPTION_CODE] = "-c",
                 [ASB_SWITCH_QUERY] = "-V -h --version --help"}},
    {"node nodejs", asb_walk_interpreter,
     .options = {[ASB_OPTION_VALUE] = "-r --require --import --loader --input-type",
                 [ASB_OPTION_CODE] = "-e -p --eval --print",
                 [ASB_SWITCH_QUERY] = "-v -c --version --check"}},
    {"perl", asb_walk_interpreter,
     .options = {[ASB_OPTION_CODE] = "-e -E",
                 [ASB_OPTION_IN_PLACE] = "-i",
                 [ASB_OPTION_DEFAULT_MARKER] = "-M -m -I -F -x -C",
                 [ASB_SWITCH_QUERY] = "-v"}},
    {"ruby", asb_walk_interpreter,
     .options = {[ASB_OPTION_VALUE] = "-r -I -C",
                 [ASB_OPTION_CODE] = "-e",
                 [ASB_OPTION_IN_PLACE] = "-i",
                 [ASB_SWITCH_QUERY] = "--version"}},
    {"php", asb_walk_interpreter,
     .options = {[ASB_OPTION_VALUE] = "-d -c",
                 [ASB_OPTION_PATTERN] = "-S",
                 [ASB_OPTION_CODE] = "-r -R",
                 [ASB_SWITCH_QUERY] = "-v -l"}},
    {"lua luajit Rscript tclsh", asb_walk_interpreter, .options = {[ASB_OPTION_CODE] = "-e"}},
    {"fish csh tcsh pwsh", asb_walk_interpreter, .options = {[ASB_OPTION_CODE] = "-c"}},

    /* Wrappers. */
    {"xargs", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_APPENDS,
     .options =
         {[ASB_OPTION_VALUE] =
              "-d -E -L -n -P -s --delimiter --max-args --max-procs --max-chars --process-slot-var",
          [ASB_OPTION_READ] = "-a --arg-file",
          [ASB_OPTION_MARKER] = "-I -J",
          [ASB_OPTION_DEFAULT_MARKER] = "-i --replace",
          [ASB_OPTION_IN_PLACE] = "-e -l"}},
    {"env", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_ASSIGNS | ASB_UTILITY_RESETS |
               ASB_UTILITY_PRINTS_SECRETS,
     .options = {[ASB_OPTION_VALUE] = "-u -a --unset --argv0",
                 [ASB_OPTION_FOLDER] = "-C --chdir",
                 [ASB_OPTION_WORDS] = "-S --split-string"}},
    {"timeout", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES, .leading = 1,
     .options = {[ASB_OPTION_VALUE] = "-s -k --signal --kill-after"}},
    {"nohup setsid busybox toybox unbuffer chronic eatmydata valgrind", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES},
    {"nice", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-n --adjustment"}},
    {"ionice", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options =
         {[ASB_OPTION_VALUE] = "-c -n --class --classdata", [ASB_SWITCH_QUERY] = "-p -P -u --pid"}},
    {"taskset chrt", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES, .leading = 1,
     .options = {[ASB_SWITCH_QUERY] = "-p --pid"}},
    {"stdbuf", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-i -o -e --input --output --error"}},
    {"time", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-f --format", [ASB_OPTION_WRITE] = "-o --output"}},
    {"strace ltrace", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-e -s -p -u -a -b -E -I -O -P -S -X",
                 [ASB_OPTION_WRITE] = "-o --output"}},
    {"ld.so ld-linux.so ld-linux-x86-64.so ld-linux-aarch64.so", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "--library-path --preload --audit --argv0",
                 [ASB_SWITCH_QUERY] = "--list --verify"}},
    {"xvfb-run", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "-n -s -e -f -p -w --server-args --server-num"}},
    {"flock", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES, .leading = 1,
     .options = {[ASB_OPTION_VALUE] = "-w -E --wait --timeout --conflict-exit-code",
                 [ASB_OPTION_CODE] = "-c --command"}},
    {"watch", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_JOINS,
     .options = {[ASB_OPTION_VALUE] = "-n -q --interval --equexit",
                 [ASB_OPTION_IN_PLACE] = "-d",
                 [ASB_SWITCH_DIRECT] = "-x --exec"}},
    {"parallel", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_JOINS | ASB_UTILITY_APPENDS |
               ASB_UTILITY_STARTS_SHELL,
     .options = {[ASB_OPTION_VALUE] =
                     "-j -n -N -L -P -S -d -C --jobs --colsep --delay --halt --timeout --joblog",
                 [ASB_OPTION_READ] = "-a --arg-file",
                 [ASB_OPTION_MARKER] = "-I",
                 [ASB_SWITCH_QUERY] = "--version --help --citation"}},
    {"sudo doas pkexec", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_ASSIGNS | ASB_UTILITY_RESETS |
               ASB_UTILITY_STARTS_SHELL,
     .options = {[ASB_OPTION_VALUE] =
                     "-u -g -C -p -r -R -t -T -U --user --group --host --prompt --role --type "
                     "--chroot --close-from --other-user --command-timeout",
                 [ASB_OPTION_FOLDER] = "-D --chdir",
                 [ASB_SWITCH_QUERY] = "-l -v -K -V -e --list --validate --version --edit",
                 [ASB_SWITCH_OTHER] = "--login"}},
    {"su runuser script", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_RESETS | ASB_UTILITY_STARTS_SHELL,
     .leading = UINT_MAX,
     .options = {[ASB_OPTION_VALUE] = "-s -g -G --shell --group",
                 [ASB_OPTION_CODE] = "-c --command --session-command"}},
    {"at batch", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_RESETS | ASB_UTILITY_STARTS_SHELL,
     .leading = UINT_MAX,
     .options = {[ASB_OPTION_VALUE] = "-q -t",
                 [ASB_OPTION_READ] = "-f",
                 [ASB_SWITCH_QUERY] = "-l -r -d -c"}},
    {"chroot", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_RESETS | ASB_UTILITY_STARTS_SHELL,
     .leading = 1, .options = {[ASB_OPTION_VALUE] = "--userspec --groups"}},
    {"unshare nsenter fakeroot", asb_walk_wrapper,
     .traits = ASB_UTILITY_ABBREVIATES | ASB_UTILITY_STARTS_SHELL,
     .options = {[ASB_OPTION_VALUE] = "-t -S -G -R --target --setuid --setgid"}},
    {"setpriv prlimit", asb_walk_wrapper, .traits = ASB_UTILITY_ABBREVIATES,
     .options = {[ASB_OPTION_VALUE] = "--reuid --regid --groups --inh-caps --bounding-set",
                 [ASB_SWITCH_QUERY] = "-d -p --dump --pid"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static const struct asb_utility *find_exactly(const char *name)
{
    for (size_t i = 0; i < ASB_COUNT(programs); i++)
        if (asb_name_among(name, programs[i].names))
            return &programs[i];
    return NULL;
}

const struct asb_utility *asb_utility_find(const char *name)
{
    char plain[PROGRAM_NAME_MAX];
    size_t length = strlen(name);

    if (length >= sizeof plain)
        return NULL;

    const struct asb_utility *program = find_exactly(name);
    while (length > 0 && strchr("0123456789.-", name[length - 1]))
        length--;
    if (program || name[length] == '\0')
        return program;
    memcpy(plain, name, length);
    plain[length] = '\0';
    return find_exactly(plain);
}
