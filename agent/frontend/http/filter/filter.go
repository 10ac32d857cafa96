// Package filter evaluates Consul's filter expressions, within limits.
//
// It uses the release of go-bexpr that Consul does. Later ones neither check
// selectors against a type nor follow them through lists.
package filter

import (
	"reflect"

	"github.com/hashicorp/go-bexpr"

	"github.com/muster-cluster/muster/structs"
)

// The parser backtracks, so its work is multiplied by each level of brackets. The
// first two limits are those that users can see; the last is what bounds the work.
const (
	MaxBytes   = 8 << 10
	MaxNesting = 4
	maxSteps   = 1_000_000
)

// Filter selects values of one type. Nil selects all.
type Filter[T any] struct{ evaluator *bexpr.Evaluator }

// Parse returns nil for "". Selectors are the names of T's fields, so T must not
// embed what they name, and its values must hold no nil pointer.
func Parse[T any](expression string) (*Filter[T], error) {
	switch depth := nesting(expression); {
	case expression == "":
		return nil, nil
	case len(expression) > MaxBytes:
		return nil, invalid("it is %d bytes long; the limit is %d", len(expression), MaxBytes)
	case depth > MaxNesting:
		return nil, invalid("its brackets are %d deep; the limit is %d", depth, MaxNesting)
	}
	// An evaluator takes no limit, so it gets only what has parsed within one.
	if _, err := bexpr.Parse("", []byte(expression), bexpr.MaxExpressions(maxSteps)); err != nil {
		return nil, invalid("%v; check its syntax, or use fewer brackets", err)
	}
	evaluator, err := bexpr.CreateEvaluatorForType(expression, nil, reflect.TypeFor[T]())
	if err != nil {
		return nil, invalid("%v; selectors are the field names of the reply, in the same case", err)
	}
	return &Filter[T]{evaluator}, nil
}

// nesting returns the greatest depth of brackets outside strings, which have no escapes.
func nesting(expression string) (deepest int) {
	var (
		depth int
		quote rune
	)
	for _, r := range expression {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '`':
			quote = r
		case r == '(':
			depth++
			deepest = max(deepest, depth)
		case r == ')':
			depth--
		}
	}
	return deepest
}

// Matches reports whether the filter selects a value.
func (f *Filter[T]) Matches(value T) (matches bool, err error) {
	if f == nil {
		return true, nil
	}
	defer func() { // the library uses reflection on whatever selector it was given
		if cause := recover(); cause != nil {
			err = invalid("it cannot be applied to these records: %v", cause)
		}
	}()
	if matches, err = f.evaluator.Evaluate(value); err != nil {
		return false, invalid("%v", err)
	}
	return matches, nil
}

// Select returns the values that match, in order, and never nil.
func (f *Filter[T]) Select(values []T) ([]T, error) {
	selected := make([]T, 0, len(values))
	for _, value := range values {
		if matches, err := f.Matches(value); err != nil {
			return nil, err
		} else if matches {
			selected = append(selected, value)
		}
	}
	return selected, nil
}

func invalid(format string, args ...any) error {
	return structs.Errorf(structs.Invalid, "Invalid filter: "+format, args...)
}
