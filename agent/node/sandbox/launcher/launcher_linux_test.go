package launcher

import (
	"bytes"
	"encoding/gob"
	"go/build"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestItRunsBeforeTheLargePackages(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || len(pkg.Imports) == 0 {
		t.Fatal(pkg, err)
	}
	early := strings.Fields("cmp encoding/gob errors fmt golang.org/x/sys/unix io/fs os path runtime slices strconv strings syscall")
	for _, path := range pkg.Imports {
		if !slices.Contains(early, path) {
			t.Errorf("it imports %s; see with GODEBUG=inittrace=1 whether that delays it", path)
		}
	}
}

func TestOrdersKeepEmptyWordsAndRootsAccount(t *testing.T) {
	var wire bytes.Buffer
	var got Orders
	want := Orders{Argv: []string{"echo", "", "\xff"}, Account: &Account{}}
	if err := gob.NewEncoder(&wire).Encode(want); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&wire).Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)", got, err)
	}
}
