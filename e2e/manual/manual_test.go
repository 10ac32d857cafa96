package manual

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/internal/manualtest"
)

var (
	markdownCode    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	markdownSpan    = regexp.MustCompile("`[^`\n]*`")
	markdownLink    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ .*$`)
)

// brokenLinks returns the links of a page that lead to no file or heading. Those with a scheme are not followed.
func brokenLinks(tree fs.FS, page string) (broken []string) {
	prose := func(name string) string {
		text, _ := fs.ReadFile(tree, name) // a directory has no headings
		return markdownCode.ReplaceAllString(string(text), "")
	}
	for _, link := range markdownLink.FindAllStringSubmatch(markdownSpan.ReplaceAllString(prose(page), ""), -1) {
		file, anchor, _ := strings.Cut(link[1], "#")
		target := path.Join(path.Dir(page), cmp.Or(file, path.Base(page)))
		_, missing := fs.Stat(tree, target)
		found := anchor == "" || slices.ContainsFunc(markdownHeading.FindAllString(prose(target), -1), func(h string) bool { return manualtest.Anchor(h) == anchor })
		if !strings.Contains(file, ":") && (missing != nil || !found) {
			broken = append(broken, link[1])
		}
	}
	return broken
}

func TestBrokenLinksAreFound(t *testing.T) {
	t.Parallel()
	tree := fstest.MapFS{
		"a/b.md": {Data: []byte("# It's `here`\n[1](#its-here) [2](../c.md#c) [3](https://example.com) `[4](code)`\n```\n[5](code)\n```\n[6](c.md) [7](../c.md#d) [8](#c)")},
		"c.md":   {Data: []byte("# C\n```sh\n# D\n```")},
	}
	Must(t, Equal(brokenLinks(tree, "a/b.md"), []string{"c.md", "../c.md#d", "#c"}))
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	tree := os.DirFS(ModuleRoot)
	for _, pattern := range []string{"*.md", "website/*.md"} {
		pages, err := fs.Glob(tree, pattern)
		Must(t, cmp.Or(err, Equal(len(pages) > 0, true)))
		for _, page := range pages {
			if broken := brokenLinks(tree, page); broken != nil {
				t.Errorf("%s links to %q", page, broken)
			}
		}
	}
}

func TestTheIndexHasARowForEveryPage(t *testing.T) {
	t.Parallel()
	pages, err := fs.Glob(os.DirFS(ModuleRoot+"/website"), "*.md")
	Must(t, err)
	index := manualtest.Read(t, "website", "index.md")
	for _, page := range pages {
		if page != "index.md" && !regexp.MustCompile(`(?m)^\| \[[^]]+\]\(`+regexp.QuoteMeta(page)+`\) \|`).MatchString(index) {
			t.Errorf("website/index.md has no row for %s, so the site would lack it", page)
		}
	}
}

func TestTheGuidesWorkloadsAreValid(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"from-agones.md", "from-nomad.md", "from-yarn.md", "variables.md"} {
		_, rest, _ := strings.Cut(manualtest.Read(t, "website", page), "```hcl\n")
		example, _, found := strings.Cut(rest, "```")
		Must(t, Equal(found, true))
		Invocation{}.OK(t, "validate", WriteFile(t, "example.hcl", example))
	}
}

func TestEachTestThatThePromisesNameExists(t *testing.T) {
	t.Parallel()
	named := regexp.MustCompile("`(Test\\w+)`(?: in `([\\w/]+)`)?").FindAllStringSubmatch(ReadText(ModuleRoot+"/website/promises.md"), -1)
	if len(named) == 0 {
		t.Fatal("the page names no test")
	}
	for _, match := range named {
		name, folder := match[1], cmp.Or(match[2], "e2e/")
		found := false
		Must(t, filepath.WalkDir(filepath.Join(ModuleRoot, folder), func(file string, _ fs.DirEntry, err error) error {
			found = found || strings.HasSuffix(file, "_test.go") && strings.Contains(ReadText(file), "\nfunc "+name+"(")
			return err
		}))
		if !found {
			t.Errorf("website/promises.md names %s, which is not in %s", name, folder)
		}
	}
}
