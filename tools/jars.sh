#!/bin/sh
# Makes the folder hold exactly the jars that a pom.xml lists.
# Usage: tools/jars.sh FOLDER POM
# A jar that is already there is left alone, since a running JVM may have it open.
set -eu

folder=$1
pom=$2
mkdir -p "$folder"
fetched=$(mktemp -d)
trap 'rm -rf "$fetched"' EXIT

mvn --batch-mode --quiet --file "$pom" \
	org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
	-DincludeScope=runtime -DoutputDirectory="$fetched"

for jar in "$folder"/*.jar; do
	[ -e "$fetched/${jar##*/}" ] || rm -f "$jar"
done
for jar in "$fetched"/*.jar; do
	cmp -s "$jar" "$folder/${jar##*/}" || mv "$jar" "$folder"
done
