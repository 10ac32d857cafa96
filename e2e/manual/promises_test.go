package manual

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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
