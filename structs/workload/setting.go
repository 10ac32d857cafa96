package workload

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

// setting is a name that a body may hold, bound to the field that it fills.
// It has either value or block.
type setting struct {
	name  string
	value func(*scope, hcl.Expression)
	block func(*scope, *hcl.Block)
	// namespace is shared by the blocks whose labels must differ. A block without one has no label.
	namespace string
	// isMap lets a value be written as a block too, as in env { A = "b" }.
	isMap bool
}

// plain is a single value whose zero means the same as its absence.
func plain[T any](name string, into *T, parse func(string) (T, error)) setting {
	return single(name, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

// optional is a single value whose zero differs from its absence.
func optional[T any](name string, into **T, parse func(string) (T, error)) setting {
	return single(name, func(text string) error {
		value, err := parse(text)
		*into = &value
		return err
	})
}

// nonZero is a single value whose zero structs would take for its absence, and
// silently replace with the default.
func nonZero[T comparable](name string, into *T, parse func(string) (T, error)) setting {
	return single(name, func(text string) (err error) {
		var zero T
		switch *into, err = parse(text); {
		case err != nil || *into != zero:
			return err
		case text == "":
			return errors.New("it cannot be empty; give a value, or leave the setting out")
		}
		return fmt.Errorf("it cannot be %s; give more than that, or leave the setting out", text)
	})
}

func single(name string, set func(string) error) setting {
	return setting{name: name, value: func(s *scope, expr hcl.Expression) {
		if text, ok := s.text(expr); ok {
			if err := set(text); err != nil {
				s.refuse(expr.Range(), "%v", err)
			}
		}
	}}
}

// list is a list of strings. asList suggests one in place of a lone string.
func list(name string, into *[]string, asList func(string) []string) setting {
	return setting{name: name, value: func(s *scope, expr hcl.Expression) {
		items, notList := hcl.ExprList(expr)
		if notList.HasErrors() {
			example := []string{"one", "two"}
			if text, err := s.src.literal(expr); err == nil {
				example = asList(text)
			}
			s.refuse(expr.Range(), "this must be a list, such as %s", quoteList(example))
		}
		for _, item := range items {
			text, _ := s.text(item)
			*into = append(*into, text)
		}
	}}
}

// pairs is a map from strings to strings.
func pairs(name string, into *map[string]string) setting {
	return setting{name: name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		items, notMap := hcl.ExprMap(expr)
		if notMap.HasErrors() {
			s.refuse(expr.Range(), `this must be names with values, such as { "NAME": "value" }`)
		}
		seen := map[string]hcl.Range{}
		for _, item := range items {
			key, ok := s.text(item.Key)
			if !ok || !s.isFirst(seen, key, key, item.Key.Range()) {
				continue
			}
			if *into == nil {
				*into = map[string]string{}
			}
			(*into)[key], _ = s.text(item.Value)
		}
	}}
}

// counts is a map from strings to whole numbers.
func counts(name string, into *map[string]int) setting {
	return setting{name: name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		var texts map[string]string
		pairs(name, &texts).value(s, expr)
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			n, err := parseWhole(texts[key])
			if err != nil {
				s.refuse(expr.Range(), "%s: %v", key, err)
			}
			if *into == nil {
				*into = map[string]int{}
			}
			(*into)[key] = n
		}
	}}
}

// share is one percentage for both resources, or one for each by its name.
func share(name string, into *structs.Share, percent func(string, *structs.Percent, func(string) (structs.Percent, error)) setting) setting {
	parts := []setting{percent("cpu", &into.CPU, structs.ParsePercent), percent("memory", &into.Memory, structs.ParsePercent)}
	return setting{name: name, isMap: true, value: func(s *scope, expr hcl.Expression) {
		items, notMap := hcl.ExprMap(expr)
		if notMap.HasErrors() {
			parts[0].value(s, expr)
			into.Memory = into.CPU
		}
		seen := map[string]hcl.Range{}
		for _, item := range items {
			key, ok := s.text(item.Key)
			if part := find(parts, key); ok && part == nil {
				s.refuseName(key, item.Key.Range(), parts)
			} else if ok && s.isFirst(seen, key, key, item.Key.Range()) {
				part.value(s, item.Value)
			}
		}
	}}
}

// blocks is any number of blocks, each with a name of its own.
func blocks[T any](name string, into *[]T, read func(*scope, *hcl.Block) T) setting {
	return setting{name: name, namespace: name, block: func(s *scope, block *hcl.Block) {
		*into = append(*into, read(s, block))
	}}
}

// section is one block at most, with no name.
func section(name string, read func(*scope, hcl.Body)) setting {
	return setting{name: name, block: func(s *scope, block *hcl.Block) { read(s, block.Body) }}
}
