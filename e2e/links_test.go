package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	linkTarget = regexp.MustCompile(`\]\(([^)\s]*)[^)]*\)`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// brokenLinks checks the relative links of the manual's pages, and that the README leads to each page.
func brokenLinks(t *testing.T, root fs.FS) (broken []string) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "deploy/*.md"} {
		found, _ := fs.Glob(root, pattern) // the patterns are well formed
		pages = append(pages, found...)
	}
	prose, anchors := map[string]string{}, map[string]bool{}
	for _, page := range pages {
		text, err := fs.ReadFile(root, page)
		if err != nil {
			t.Fatal(err)
		}
		prose[page] = fencedCode.ReplaceAllString(string(text), "")
		for _, title := range heading.FindAllStringSubmatch(prose[page], -1) {
			// As GitHub names them.
			first := page + "#" + strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
			anchor := first
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprint(first, "-", n)
			}
			anchors[anchor] = true
		}
	}
	indexed := []string{"README.md"}
	for _, page := range pages {
		for _, link := range linkTarget.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose[page], "code"), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(root, target); err != nil || hasAnchor && !anchors[target+"#"+anchor] {
				broken = append(broken, page+" links to "+link[1])
			} else if page == "README.md" {
				indexed = append(indexed, target)
			}
		}
	}
	for _, page := range pages {
		if !slices.Contains(indexed, page) {
			broken = append(broken, "README.md does not list "+page)
		}
	}
	return broken
}

func TestTheManualsLinksResolve(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("..")) {
		t.Error(broken)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#weir-acl-1) [b](docs/a.md#comment) ![c](c.png) `x[0](y)` [d](https://example.com/d)\n")},
		"docs/a.md": {Data: []byte("# `weir acl`\n## Weir: ACL\n```sh\n# comment\n```\n[up](../README.md) [here](#weir-acl) [gone](#gone)\n")},
		"docs/b.md": {},
	})
	want := []string{"README.md links to docs/a.md#comment", "README.md links to c.png", "docs/a.md links to #gone", "README.md does not list docs/b.md"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
