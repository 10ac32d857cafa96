package consultemplate

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// helpers take the piped value last. None quotes its input in an error, since that may be a secret.
// One whose result can be many times its input works out the size first.
var helpers = template.FuncMap{
	"toLower": strings.ToLower, "toUpper": strings.ToUpper, "trimSpace": strings.TrimSpace,
	"trim":       func(cutset, s string) string { return strings.Trim(s, cutset) },
	"trimPrefix": func(prefix, s string) string { return strings.TrimPrefix(s, prefix) },
	"trimSuffix": func(suffix, s string) string { return strings.TrimSuffix(s, suffix) },
	"split":      split, "join": join, "indent": indent, "replaceAll": replaceAll,
	"regexMatch": regexMatch, "regexReplaceAll": regexReplaceAll,

	"base64Encode":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	"base64URLEncode": func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
	"base64Decode":    parser("base64", fromBase64(base64.StdEncoding)),
	"base64URLDecode": parser("base64", fromBase64(base64.URLEncoding)),
	"sha256Hex":       func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) },

	"parseBool":  parser("true or false", strconv.ParseBool),
	"parseInt":   parser("a whole number", func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }),
	"parseUint":  parser("a whole number", func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) }),
	"parseFloat": parser("a number", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }),
	"parseJSON":  parser("JSON", func(s string) (v any, _ error) { err := json.Unmarshal([]byte(s), &v); return v, err }),
	"toJSON":     toJSON, "toJSONPretty": toJSONPretty,

	"add":      arithmetic(func(b, a float64) float64 { return a + b }),
	"subtract": arithmetic(func(b, a float64) float64 { return a - b }),
	"multiply": arithmetic(func(b, a float64) float64 { return a * b }),
	"divide":   arithmetic(func(b, a float64) float64 { return a / b }),
	"modulo":   arithmetic(func(b, a float64) float64 { return math.Mod(a, b) }),
	"minimum":  arithmetic(math.Min), "maximum": arithmetic(math.Max), "loop": loop,

	"contains": func(item, list reflect.Value) bool { return has(list, item) }, "in": has,
	"containsAll":  func(items []string, list reflect.Value) bool { return countIn(list, items) == len(items) },
	"containsAny":  func(items []string, list reflect.Value) bool { return countIn(list, items) > 0 },
	"containsNone": func(items []string, list reflect.Value) bool { return countIn(list, items) == 0 },
	"byTag":        byTag, "byKey": byKey, "explode": explode,

	"print": sized(fmt.Sprint), "println": sized(fmt.Sprintln), "printf": printf,
	"html": sized(template.HTMLEscaper), "js": sized(template.JSEscaper), "urlquery": sized(template.URLQueryEscaper),
}

// within calls build unless its result would be too large.
func within(bytes int, build func() string) (string, error) {
	if bytes > maxValueBytes {
		return "", errTooLarge
	}
	return build(), nil
}

// sizeOf stops counting once that is too much.
func sizeOf(args []any) (total int) {
	for i := 0; i < len(args) && total <= maxValueBytes; i++ {
		total += len(fmt.Sprint(args[i]))
	}
	return total
}

func sized(print func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		return within(sizeOf(args), func() string { return print(args...) })
	}
}

// vastVerb has a width that is large or is an argument.
var vastVerb = regexp.MustCompile(`%[-+# .\[\]\d]*(\*|\d{4})`)

func printf(format string, args ...any) (string, error) {
	if vastVerb.MatchString(strings.ReplaceAll(format, "%%", "")) {
		return "", fmt.Errorf("%w: a width or a precision has at most three digits", errLimit)
	}
	// A width pads each part of a list, and a verb with an index may repeat an argument.
	size := sizeOf(args)
	if slices.ContainsFunc(args, func(arg any) bool { return reflect.ValueOf(arg).Kind() != reflect.String }) && strings.ContainsAny(format, "0123456789") {
		size *= 500
	}
	return within(size*(1+strings.Count(format, "["))+1000*strings.Count(format, "%"), func() string { return fmt.Sprintf(format, args...) })
}

func split(separator, s string) []string {
	if s = strings.TrimSpace(s); s == "" {
		return nil
	}
	return strings.SplitN(s, separator, maxValueBytes/16+1) // so many are refused as too large
}

func join(separator string, parts []string) (string, error) {
	return within(len(parts)*len(separator), func() string { return strings.Join(parts, separator) })
}

func replaceAll(old, with, s string) (string, error) {
	return within(strings.Count(s, old)*len(with), func() string { return strings.ReplaceAll(s, old, with) })
}

var lineStart = regexp.MustCompile(`(?m)^(.)`)

func indent(spaces int, s string) (string, error) {
	spaces = min(max(spaces, 0), maxValueBytes)
	return within((strings.Count(s, "\n")+1)*spaces, func() string { return lineStart.ReplaceAllString(s, strings.Repeat(" ", spaces)+"$1") })
}

// maxPatternBytes bounds the time of one search, which nothing can interrupt.
const maxPatternBytes = 256

func compile(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern[:min(len(pattern), maxPatternBytes)])
	if err != nil || len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern is no regular expression of at most %d bytes", maxPatternBytes)
	}
	return compiled, nil
}

func regexMatch(pattern, s string) (bool, error) {
	compiled, err := compile(pattern)
	return err == nil && compiled.MatchString(s), err
}

func regexReplaceAll(pattern, with, s string) (string, error) {
	compiled, err := compile(pattern)
	if err != nil {
		return "", err
	}
	size := strings.Count(with, "$") * len(s)
	compiled.ReplaceAllStringFunc(s, func(string) string {
		size += len(with)
		return ""
	})
	return within(size, func() string { return compiled.ReplaceAllString(s, with) })
}

// parser takes an empty text for the zero value, as that of a key with no default.
func parser[T any](what string, parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (value T, err error) {
		if s = strings.TrimSpace(s); s == "" || s == sample {
			return value, nil
		} else if value, err = parse(s); err != nil {
			err = errors.New("the value is not " + what)
		}
		return value, err
	}
}

func fromBase64(encoding *base64.Encoding) func(string) (string, error) {
	return func(s string) (string, error) {
		data, err := encoding.DecodeString(s)
		return string(data), err
	}
}

func toJSON(v any) (string, error) {
	data, err := json.Marshal(v)
	return string(data), err
}

func toJSONPretty(v any) (string, error) {
	text, err := toJSON(v)
	if err != nil {
		return "", err
	}
	size, depth := 0, 0
	for _, c := range []byte(text) { // brackets within strings count too, but never for less
		if c == '[' || c == '{' {
			depth++
		} else if c == ']' || c == '}' {
			depth = max(depth-1, 0)
		}
		if strings.IndexByte("[]{},", c) >= 0 {
			size += 2 * depth
		}
	}
	return within(size, func() string {
		var pretty bytes.Buffer
		_ = json.Indent(&pretty, []byte(text), "", "  ") // it has just been encoded
		return pretty.String()
	})
}

// arithmetic gives a whole number for two whole ones, rounded towards zero.
func arithmetic(operate func(b, a float64) float64) func(b, a reflect.Value) (any, error) {
	return func(b, a reflect.Value) (any, error) {
		var numbers [2]float64
		for i, v := range []reflect.Value{concrete(b), concrete(a)} {
			if !v.CanInt() && !v.CanUint() && !v.CanFloat() {
				return nil, errors.New("it takes numbers; use parseInt or parseFloat on a text")
			}
			numbers[i] = v.Convert(reflect.TypeFor[float64]()).Float()
		}
		switch result := operate(numbers[0], numbers[1]); {
		case math.IsNaN(result) || math.IsInf(result, 0):
			return nil, errors.New("it divides by zero")
		case concrete(a).CanFloat() || concrete(b).CanFloat():
			return result, nil
		case max(math.Abs(result), math.Abs(numbers[0]), math.Abs(numbers[1])) >= 1<<53:
			return nil, errors.New("a number is too large to be exact")
		default:
			return int64(result), nil
		}
	}
}

// concrete looks into an item of a list or a map that has any type.
func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

// loop takes an end, or a start and an end.
func loop(bounds ...reflect.Value) (numbers []int64, _ error) {
	if bounds = slices.Insert(bounds, 0, reflect.ValueOf(0)); len(bounds) < 2 || len(bounds) > 3 {
		return nil, errors.New("wrong number of args: give an end, or a start and an end")
	}
	from, to := concrete(bounds[len(bounds)-2]), concrete(bounds[len(bounds)-1])
	if !from.CanInt() || !to.CanInt() {
		return nil, errors.New("it takes whole numbers; use parseInt on a text")
	}
	for n := from.Int(); n < to.Int(); n++ {
		if numbers = append(numbers, n); len(numbers) > maxValueBytes/16 {
			return nil, errTooLarge
		}
	}
	return numbers, nil
}

// has looks in a list, or in a text.
func has(list, item reflect.Value) bool {
	list, item = concrete(list), concrete(item)
	if list.Kind() == reflect.String {
		return item.Kind() == reflect.String && strings.Contains(list.String(), item.String())
	}
	for i := 0; list.Kind() == reflect.Slice && item.IsValid() && i < list.Len(); i++ {
		if each := concrete(list.Index(i)); each.CanInt() && item.CanInt() && each.Int() == item.Int() || each.Comparable() && each.Equal(item) {
			return true
		}
	}
	return false
}

func countIn(list reflect.Value, items []string) (n int) {
	for _, item := range items {
		if has(list, reflect.ValueOf(item)) {
			n++
		}
	}
	return n
}

func byTag(list any) (any, error) {
	switch list := list.(type) {
	case []Instance:
		return groupBy(list, func(i Instance) []string { return i.Tags }), nil
	case []Service:
		return groupBy(list, func(s Service) []string { return s.Tags }), nil
	}
	return nil, errors.New("wrong type for value: it takes what service or services gives")
}

func groupBy[T any](items []T, keysOf func(T) []string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		for _, key := range keysOf(item) {
			groups[key] = append(groups[key], item)
		}
	}
	return groups
}

// byKey groups by the first folder, and leaves out the keys that are in none.
func byKey(pairs []Pair) map[string]map[string]Pair {
	groups := map[string]map[string]Pair{}
	for _, p := range pairs {
		if folder, rest, isBelow := strings.Cut(p.Key, "/"); isBelow {
			if p.Key = rest; groups[folder] == nil {
				groups[folder] = map[string]Pair{}
			}
			groups[folder][rest] = p
		}
	}
	return groups
}

// explode turns folders into maps.
func explode(pairs []Pair) (map[string]any, error) {
	top := map[string]any{}
	for _, p := range pairs {
		at, parts := top, strings.Split(p.Key, "/")
		for _, folder := range parts[:len(parts)-1] {
			if at[folder] == nil {
				at[folder] = map[string]any{}
			}
			var isFolder bool
			if at, isFolder = at[folder].(map[string]any); !isFolder {
				return nil, errors.New("a name is both a key and a folder")
			}
		}
		at[parts[len(parts)-1]] = p.Value
	}
	return top, nil
}
