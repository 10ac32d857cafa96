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

// site is a tree of pages. It keeps the anchors of those that links have led to.
type site struct {
	tree    fs.FS
	anchors map[string][]string
}

func newSite(tree fs.FS) site { return site{tree, map[string][]string{}} }

func (s site) prose(page string) string {
	text, _ := fs.ReadFile(s.tree, page) // a directory has no headings
	return markdownCode.ReplaceAllString(string(text), "")
}

func (s site) hasAnchor(page, anchor string) bool {
	if s.anchors[page] == nil {
		for _, heading := range markdownHeading.FindAllString(s.prose(page), -1) {
			s.anchors[page] = append(s.anchors[page], manualtest.Anchor(heading))
		}
	}
	return slices.Contains(s.anchors[page], anchor)
}

// brokenLinks returns the links of a page that lead to no file or heading. Those with a scheme are not followed.
func (s site) brokenLinks(page string) (broken []string) {
	for _, link := range markdownLink.FindAllStringSubmatch(markdownSpan.ReplaceAllString(s.prose(page), ""), -1) {
		file, anchor, _ := strings.Cut(link[1], "#")
		target := path.Join(path.Dir(page), cmp.Or(file, path.Base(page)))
		_, missing := fs.Stat(s.tree, target)
		if !strings.Contains(file, ":") && (missing != nil || anchor != "" && !s.hasAnchor(target, anchor)) {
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
	Must(t, Equal(newSite(tree).brokenLinks("a/b.md"), []string{"c.md", "../c.md#d", "#c"}))
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	manual := newSite(os.DirFS(ModuleRoot))
	for _, pattern := range []string{"*.md", "website/*.md"} {
		pages, err := fs.Glob(manual.tree, pattern)
		Must(t, cmp.Or(err, Equal(len(pages) > 0, true)))
		for _, page := range pages {
			if broken := manual.brokenLinks(page); broken != nil {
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
