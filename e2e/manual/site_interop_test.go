//go:build interop

package manual

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTheManualBuildsIntoASite(t *testing.T) {
	t.Parallel()
	makefile := filepath.Join(ModuleRoot, "Makefile")
	for _, dir := range []string{"mk", "website"} {
		Must(t, os.CopyFS(filepath.Join(Sandbox(t), dir), os.DirFS(filepath.Join(ModuleRoot, dir))))
	}
	Invocation{Binary: "make"}.OK(t, "-f", makefile, "site")
	pages, err := filepath.Glob(filepath.Join(ModuleRoot, "website", "*.md"))
	Must(t, cmp.Or(err, Equal(len(pages) > 0, true)))
	for _, page := range pages {
		Must(t, Contains(ReadText(filepath.Join(Sandbox(t), "site", "html", strings.TrimSuffix(filepath.Base(page), ".md")+".html")), "<h1"))
	}
}
