package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// forecasts are for the functions whose result can be far larger than their arguments, and so must be
// refused before it is made. Each gets known arguments of the right types, and may overestimate.
var forecasts = map[string]func(args []cty.Value) error{
	"format":     func(args []cty.Value) error { return forecastFormat(args, false) },
	"formatlist": func(args []cty.Value) error { return forecastFormat(args, true) },
	"indent":     forecastIndent,
	"join":       forecastJoin,
	"replace":    forecastReplace,
	"split": func(args []cty.Value) error {
		return size{items: strings.Count(args[1].AsString(), args[0].AsString())}.check()
	},
	"regex":      func(args []cty.Value) error { return checkPattern(args[0].AsString()) },
	"regexall":   forecastMatches,
	"setproduct": forecastProduct,
	"csvdecode":  forecastCSV,
	"jsondecode": forecastJSON,
}

// boundedFunctions returns functions that stop a budget in place of making too large a value.
func boundedFunctions(b *budget) map[string]function.Function {
	bounded := maps.Clone(functions)
	for name, f := range functions {
		if name == "try" || name == "can" { // their arguments are expressions, which are metered
			continue
		}
		bounded[name] = function.New(&function.Spec{
			Params: f.Params(), VarParam: f.VarParam(),
			Type: function.StaticReturnType(cty.DynamicPseudoType), // finding the real one is part of the work
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				if b.stop(forecast(name, args)); b.isOver() || !cty.TupleVal(args).IsWhollyKnown() {
					return cty.DynamicVal, nil
				}
				value, err := f.Call(args)
				if _, panicked := errors.AsType[function.PanicError](err); panicked { // as at the logarithm of -1; its text is a stack trace
					err = errors.New("it has no result for these arguments")
				}
				return value, err
			},
		})
	}
	return bounded
}

func forecast(name string, args []cty.Value) error {
	items := len(args)
	for _, arg := range args {
		s, err := sizeOf(arg) // text may have been read as a number since it was metered
		if err != nil || !arg.IsWhollyKnown() {
			return err
		}
		items += s.items
	}
	if items > 3*maxValueItems { // which leaves room for zipmap's two lists
		return errManyItems
	}
	if specific := forecasts[name]; specific != nil {
		return specific(args)
	}
	return nil
}

// times does not overflow.
func times(a, b int) int { return int(min(float64(a)*float64(b), math.MaxInt32/4)) }

// formatVerb finds a verb's width, precision, argument and letter.
var formatVerb = regexp.MustCompile(`%[0#+ -]*(\d*)\.?(\d*)(?:\[(\d+)\])?([a-zA-Z%])`)

func forecastFormat(args []cty.Value, eachItem bool) error {
	format := args[0].AsString()
	verbs := formatVerb.FindAllStringSubmatch(format, maxValueItems+1)
	if len(verbs) > maxValueItems {
		return errManyItems
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // 0 for none, and the largest int for too many
		return min(n, maxValueBytes+1)
	}
	rows, row, listed := 1, len(format), 0 // the results, the bytes that each has, and those that only one has
	next := 1
	for _, verb := range verbs {
		if next = cmp.Or(number(verb[3]), next); verb[4] == "%" || next >= len(args) {
			continue
		}
		arg := args[next]
		next++
		s, _ := sizeOf(arg) // it has been checked
		parts := []cty.Value{arg}
		if t := arg.Type(); eachItem && !arg.IsNull() && (t.IsListType() || t.IsSetType() || t.IsTupleType()) {
			parts, listed = arg.AsValueSlice(), listed+s.bytes+s.items
		} else {
			row += s.bytes + s.items
		}
		if !strings.ContainsAny(verb[4], "sqvt") && slices.ContainsFunc(parts, isOutsized) {
			return errNumber
		}
		if row += number(verb[1]) + number(verb[2]); row+listed > maxValueBytes {
			return errManyBytes
		}
	}
	for _, arg := range args[1:] {
		if eachItem && !arg.IsNull() && arg.CanIterateElements() {
			rows = max(rows, arg.LengthInt())
		}
	}
	return size{bytes: times(rows, row) + listed}.check()
}

func forecastIndent(args []cty.Value) error {
	spaces, _ := args[0].AsBigFloat().Float64()
	return size{bytes: times(int(min(spaces, maxValueBytes+1)), max(strings.Count(args[1].AsString(), "\n"), 1))}.check()
}

func forecastJoin(args []cty.Value) error {
	items := 0
	for _, list := range args[1:] {
		items += list.LengthInt()
	}
	return size{bytes: times(len(args[0].AsString()), items)}.check()
}

func checkPattern(pattern string) error {
	if len(pattern) > maxPatternBytes {
		return fmt.Errorf("a regular expression has at most %d bytes", maxPatternBytes)
	}
	return nil
}

func forecastReplace(args []cty.Value) error {
	text, old, with := args[0].AsString(), args[1].AsString(), args[2].AsString()
	pattern, isPattern := betweenSlashes(old)
	if !isPattern {
		return size{bytes: times(strings.Count(text, old), len(with))}.check()
	} else if err := checkPattern(pattern); err != nil {
		return err
	}
	matches, matched := 0, 0
	if re, err := regexp.Compile(pattern); err == nil { // else the function says what is wrong
		matched = len(text) - len(re.ReplaceAllStringFunc(text, func(string) string { matches++; return "" }))
	}
	return size{bytes: times(matches, len(with)) + times(matched, strings.Count(with, "$"))}.check()
}

func forecastMatches(args []cty.Value) error {
	if err := checkPattern(args[0].AsString()); err != nil {
		return err
	}
	var result size
	if re, err := regexp.Compile(args[0].AsString()); err == nil {
		each := re.NumSubexp() + 1
		result.items = each * len(re.FindAllStringIndex(args[1].AsString(), maxValueItems/each+1))
	}
	return result.check()
}

func forecastProduct(args []cty.Value) error {
	items := len(args)
	for _, arg := range args {
		if arg.CanIterateElements() {
			items = times(items, arg.LengthInt())
		}
	}
	return size{items: items}.check()
}

func forecastCSV(args []cty.Value) error {
	text := args[0].AsString()
	return size{items: strings.Count(text, ",") + strings.Count(text, "\n")}.check()
}

func forecastJSON(args []cty.Value) error {
	tokens := json.NewDecoder(strings.NewReader(args[0].AsString()))
	tokens.UseNumber()
	depth := 0
	for range 3 * maxValueItems { // an item has at most a key and two brackets
		switch token, err := tokens.Token(); {
		case err != nil: // the end, or what the function will refuse
			return nil
		case token == json.Delim('[') || token == json.Delim('{'):
			if depth++; depth > maxDepth {
				return errDeep
			}
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return errManyItems
}
