#!/usr/bin/env bash
# Installs the outside clients that judge pawl's MCP server and its attestations into $PAWL_TEST_TOOLS.
#
#   clients/            a virtual environment with the official MCP SDK and securesystemslib
#   bin/python-clients  its interpreter
set -euo pipefail

tools=${PAWL_TEST_TOOLS:?name the folder to install into}
pins=(mcp==2.4.1 securesystemslib==1.6.0 cryptography==51.0.1)
stamp="$tools/.clients.pins"
[[ -f $stamp && $(<"$stamp") == "${pins[*]}" ]] && exit

rm -rf "$tools/clients"
python3 -m venv "$tools/clients"
"$tools/clients/bin/pip" install --quiet --disable-pip-version-check "${pins[@]}"

# Python would not find its environment through a link.
mkdir -p "$tools/bin"
printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$tools/clients/bin/python" >"$tools/bin/python-clients"
chmod +x "$tools/bin/python-clients"
echo "${pins[*]}" >"$stamp"
