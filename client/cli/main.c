/* smalti: the command line of the Smalti daemon. A word that is no command is an operation. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/signals.h"
#include "client/cli/terminal.h"

/* Otherwise a socket could take the number of a closed stdout, and be sent the results. They are
 * opened the wrong way round, so that using them still fails. */
static bool occupy_standard_files(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == 0 ? O_WRONLY : O_RDONLY) != fd)
            return false;
    return true;
}

static outcome dispatch(session *s, words line) {
    const char *name = shift(&line);
    if (s->options.given[VERSION]) {
        say(stdout, "smalti %s", smalti_version());
        return SUCCESS;
    }
    if (name && *name == '-')
        return outcome_of(fail("%.*s is no option of smalti itself; an operation's own follow its "
                               "name. See `smalti --help`",
                               shown_length(name), name));
    if (same(name, "help") || s->options.given[HELP])
        return outcome_of(print_help(s, same(name, "help") ? shift(&line) : name));
    if (!name)
        return outcome_of(fail("name an operation or a command; see `smalti --help`"));
    if (!session_open(s))
        return TROUBLE;
    if (same(name, "library"))
        return library_command(s, line);
    if (same(name, "collection"))
        return run_family(s, name, collection_commands, line);
    if (same(name, "diff"))
        return diff_command(s, line);
    if (same(name, "job"))
        return job_command(s, line);
    const subcommand *plain = find_subcommand(plain_commands, name);
    return plain ? run_subcommand(s, plain, line) : operate(s, name, line, false);
}

static bool close_stdout(void) {
    const bool sound = !ferror(stdout), closed = fclose(stdout) == 0;
    if (!(sound && closed) && !interrupted())
        complain("cannot write to stdout%s%s", closed ? "" : ": ", closed ? "" : strerror(errno));
    return sound && closed;
}

int main(int argc, char **argv) {
    words line = {argv, argc};
    session s = {0};
    shift(&line);
    catch_signals();
    const bool ready = occupy_standard_files() && take_options(&line, &s.options);
    const outcome result = ready ? dispatch(&s, line) : TROUBLE;
    show_status(NULL);
    session_close(&s);
    const bool written = close_stdout();
    pass_signal_on();
    return written ? (int)result : TROUBLE;
}
