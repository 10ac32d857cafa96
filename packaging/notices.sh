#!/bin/sh
# Prints the licences of all that the binary is built from, for the packages to carry.
set -eu
echo "muster contains the following. The source of each Go module is public under its path and version."
{
  echo "Go $(go env GOVERSION) $(go env GOROOT)"
  for os in linux darwin windows; do
    GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' .
  done | sort -u
} | while read -r name version dir; do
  printf '\n==== %s %s\n\n' "$name" "$version"
  find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | xargs -r cat
done
printf '\n==== The web UI\n\n'
sed -n '/^This file includes/,/\*\//p' agent/frontend/ui/dist/app.js | sed 's|\*/.*||'
