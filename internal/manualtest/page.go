// Package manualtest keeps the manual's generated pages current. It is for tests.
//
// Each page comes from a test named TestReferenceIsCurrent, which `make reference` runs with -rewrite.
package manualtest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
)

var rewrite = flag.Bool("rewrite", false, "write the manual's generated pages anew")

// Page is Markdown in the making.
type Page struct{ text strings.Builder }

// New begins a page.
func New(title, introduction string) *Page {
	p := &Page{}
	fmt.Fprintf(&p.text, "# %s\n", title)
	p.Paragraph("<!-- Written by `make reference`. -->\n\n%s", introduction)
	return p
}

// Paragraph adds any block, such as a heading.
func (p *Page) Paragraph(format string, args ...any) { fmt.Fprintf(&p.text, "\n"+format+"\n", args...) }

// Table begins a table.
func (p *Page) Table(headings ...string) {
	p.Paragraph("| %s |\n|%s", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
}

// Row adds to the latest table.
func (p *Page) Row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(&p.text, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.text.WriteString("|\n")
}

// Check fails unless the manual has the page under that name.
func (p *Page) Check(t *testing.T, name string) {
	t.Helper()
	path := Path(t, "website", name)
	if *rewrite && !t.Failed() {
		testutil.Must(t, os.WriteFile(path, []byte(p.text.String()), 0o644))
	}
	if written, _ := os.ReadFile(path); string(written) != p.text.String() { // a missing page differs too
		t.Errorf("website/%s is not current; run `make reference`", name)
	}
}

// Path finds a file by its path from the repository's root.
func Path(t *testing.T, parts ...string) string {
	t.Helper()
	const maxDepth = 8
	for depth := range maxDepth {
		root := strings.Repeat("../", depth)
		if _, err := os.Stat(root + "go.mod"); err == nil {
			return filepath.Join(root, filepath.Join(parts...))
		}
	}
	t.Fatal("the test does not run in the repository")
	return ""
}

// Read returns a file by its path from the repository's root.
func Read(t *testing.T, parts ...string) string {
	t.Helper()
	text, err := os.ReadFile(Path(t, parts...))
	testutil.Must(t, err)
	return string(text)
}

// Code marks text as code.
func Code(text string) string { return "`" + text + "`" }

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// Anchor returns the name by which a link finds a heading.
func Anchor(heading string) string {
	return strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(strings.TrimLeft(heading, "# ")), ""), " ", "-")
}
