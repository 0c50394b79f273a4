
# In place of the two above: a subcommand is one only as the first argument.
function __fish_rbench_using_subcommand
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv
end

function __fish_rbench_needs_command
    not __fish_rbench_using_subcommand SUBCOMMANDS
end
