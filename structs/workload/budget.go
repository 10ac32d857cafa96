package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster-cluster/muster/structs"
)

const (
	// These bound each computed value. The library takes quadratic time to find a type for a list's items.
	maxValueItems = 4096
	maxValueBytes = 2 << 20
	// maxExponent bounds a number's power of two, since the library writes out every digit.
	maxExponent = 1024
	// These bound the sum of all values that a submission computes, on the way or as a result.
	maxTotalItems = 200_000
	maxTotalBytes = 64 << 20
	// maxComputeTime is for what is slow although it is small, such as some regular expressions.
	maxComputeTime = 10 * time.Second
)

var (
	errManyItems = fmt.Errorf("a computed value has at most %d items", maxValueItems)
	errManyBytes = fmt.Errorf("a computed value has at most %d bytes", maxValueBytes)
	errDeep      = fmt.Errorf("a computed value is nested at most %d deep", maxDepth)
	errNumber    = errors.New("a number is too large or too small to compute with, or was divided by zero")
	errSpent     = fmt.Errorf("this computes more than the limit of %d values or %d bytes in all; use fewer or shorter loops", maxTotalItems, maxTotalBytes)
)

type size struct{ items, bytes int }

func (s size) check() error {
	switch {
	case s.items > maxValueItems:
		return errManyItems
	case s.bytes > maxValueBytes:
		return errManyBytes
	}
	return nil
}

// sizeOf counts a part as often as it occurs, however it is shared, and stops at a bound.
func sizeOf(value cty.Value) (s size, _ error) {
	err := s.add(value, 0)
	return s, err
}

func (s *size) add(value cty.Value, depth int) error {
	switch t := value.Type(); {
	case depth > maxDepth:
		return errDeep
	case !value.IsKnown() || value.IsNull():
		return s.addType(t, depth)
	case t == cty.String:
		s.bytes += len(value.AsString())
	case t == cty.Number && isOutsized(value):
		return errNumber
	case t.IsCollectionType() && value.LengthInt() == 0:
		return s.addType(t.ElementType(), depth+1)
	case value.CanIterateElements():
		for key, item := range value.Elements() {
			if s.items++; t.IsMapType() || t.IsObjectType() {
				s.bytes += len(key.AsString())
			}
			if err := s.add(item, depth+1); err != nil {
				return err
			}
		}
	}
	return s.check()
}

// addType is for a value with nothing in it, whose type can be doubled like any value.
func (s *size) addType(t cty.Type, depth int) error {
	var parts []cty.Type
	switch {
	case depth > maxDepth:
		return errDeep
	case t.IsCollectionType():
		parts = []cty.Type{t.ElementType()}
	case t.IsTupleType():
		parts = t.TupleElementTypes()
	case t.IsObjectType():
		parts = slices.Collect(maps.Values(t.AttributeTypes()))
	}
	for _, part := range parts {
		s.items++
		if err := s.addType(part, depth+1); err != nil {
			return err
		}
	}
	return s.check()
}

// isOutsized reports whether a value is a number beyond the bound, or text that would be read as one.
func isOutsized(value cty.Value) bool {
	number, ok := asNumber(value)
	if !ok {
		return false
	}
	n := number.AsBigFloat()
	exponent := n.MantExp(nil)
	return n.IsInf() || exponent > maxExponent || exponent < -maxExponent
}

func asNumber(value cty.Value) (cty.Value, bool) {
	number, err := convert.Convert(value, cty.Number)
	return number, err == nil && number.IsKnown() && !number.IsNull()
}

// budget is what a submission has computed. Once a bound is passed nothing more is, and try() does not hide that.
type budget struct {
	spent  size
	passed error
	// place is the value in hand, for limitTime to name.
	place atomic.Pointer[hcl.Range]
	late  atomic.Bool
}

func (b *budget) isOver() bool { return b.passed != nil || b.late.Load() }

func (b *budget) stop(err error) { b.passed = cmp.Or(b.passed, err) }

func (b *budget) charge(s size) {
	b.spent.items += s.items + 1
	b.spent.bytes += s.bytes
	if b.spent.items > maxTotalItems || b.spent.bytes > maxTotalBytes {
		b.stop(errSpent)
	}
}

// limitTime does not wait for work that is late, since a call into the library cannot be interrupted. The work ends after that call.
func (b *budget) limitTime(limit time.Duration, work func() (*File, error)) (*File, error) {
	var file *File
	done := make(chan error, 1)
	go func() {
		var err error
		file, err = work()
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return file, err
		case <-time.After(limit):
			if at := b.place.Load(); at != nil { // plain values may take as long as they need
				b.late.Store(true)
				return nil, structs.Errorf(structs.Invalid, "%s:%d: computing takes longer than the limit of %s; simplify this value", at.Filename, at.Start.Line, limit)
			}
		}
	}
}

// metered is an expression that is charged for its value each time, and has none once the budget is over.
type metered struct {
	hclsyntax.Expression
	budget *budget
}

func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if m.budget.isOver() {
		return cty.DynamicVal, nil
	}
	value, diags := m.Expression.Value(ctx)
	s, err := sizeOf(value)
	m.budget.charge(s)
	if errors.Is(err, errNumber) { // an ordinary mistake, which the unused branch of n == 0 ? 0 : 1 / n may make
		return cty.DynamicVal, objectionAt(m.Range(), "%v", err)
	} else if m.budget.stop(err); m.budget.isOver() {
		return cty.DynamicVal, nil
	}
	if len(diags) > 1 { // a loop gives one for each turn
		diags = hcl.Diagnostics{diags[0]}
	}
	return value, diags
}
