package keeper

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/structs"
)

func TestCompatibleKeeperFiles(t *testing.T) {
	compat.Fixture{Name: "keeper", Format: structs.FormatVersion, Write: writeEveryField, Read: readEveryField}.Check(t)
}

func writeEveryField(t *testing.T, dir string) {
	var (
		record Record
		game   gameFile
		serial int
	)
	fill(reflect.ValueOf(&record).Elem(), &serial)
	fill(reflect.ValueOf(&game).Elem(), &serial)
	store, err := OpenStore(dir)
	home := store.Dir(record.Identity.ID)
	if err := cmp.Or(err, mkdirPassable(home), store.write(record), replaceFile(filepath.Join(home, gameName), game)); err != nil {
		t.Fatal(err)
	}
}

func readEveryField(t *testing.T, dir string) []string {
	store, err := OpenStore(dir)
	if err != nil {
		t.Fatal(err)
	}
	records, err := store.Records()
	if err != nil || len(records) != 1 {
		t.Fatalf("read %d records: %v", len(records), err)
	}
	var game gameFile
	for name, into := range map[string]any{stateName: new(stateFile), gameName: &game} {
		// Unlike a keeper, this reading passes over no field that it does not know.
		data, err := os.ReadFile(filepath.Join(store.Dir(records[0].Identity.ID), name))
		if err := cmp.Or(err, structs.Stored.Unmarshal(data, into)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
	}
	return append(compat.Facts(t, stateName, records[0]), compat.Facts(t, gameName, game)...)
}

// fill gives each field a value of its own.
func fill(v reflect.Value, serial *int) {
	*serial++
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, serial)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), serial)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), serial)
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, serial)
		fill(value, serial)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.String:
		v.SetString("text-" + strconv.Itoa(*serial))
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(*serial).Convert(v.Type()))
	}
}

// After an upgrade, the new agent talks to the keepers of earlier builds for as long as they have containers.
func TestCompatibleKeeperMessages(t *testing.T) {
	compat.Baseline(t, "keeper-messages", compat.Lines(append(
		compat.Fields(t, "request", structs.Format1, reflect.TypeFor[request]()),
		compat.Fields(t, "update", structs.Format1, reflect.TypeFor[Update]())...)))
}
