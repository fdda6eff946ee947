# Turns the settings in `smaltid --help` into paragraphs of a man page.

function roff(text) {
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return text
}

# "  --max-body SIZE  (SMALTI_MAX_BODY; default 256M)", and its description on the next line.
/^  --.*\(SMALTI_[A-Z_]*; default / {
    fallback = $NF
    sub(/\)$/, "", fallback)
    print ".TP"
    print "\\fB" roff($1) "\\fR" ($2 ~ /^\(/ ? "" : " \\fI" $2 "\\fR") " (default " roff(fallback) ")"
    getline
    sub(/^ +/, "")
    print "\\&" roff($0)
}
