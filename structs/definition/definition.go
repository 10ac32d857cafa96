// Package definition reads the services and checks that people register with an
// agent, from requests and from files alike.
//
// What it returns has been checked, and has its IDs and names filled in.
package definition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

const maxFileBytes = 8 << 20

// Keys are the settings of a file that hold definitions.
var Keys = []string{"service", "services", "check", "checks"}

// Set is what some files define.
type Set struct {
	Services []Service
	Checks   []Check
}

// Add takes in the value of one of Keys. Its error is an *hcl1.Error.
func (s *Set) Add(v hcl1.Value) error {
	blocks, err := v.Objects()
	for _, block := range blocks {
		block.Key = v.Key
		if strings.HasPrefix(strings.ToLower(v.Key), "service") {
			err = appendTo(&s.Services, block, (*Service).completeFromFile)
		} else {
			err = appendTo(&s.Checks, block, (*Check).complete)
		}
		if err != nil {
			break
		}
	}
	return err
}

func appendTo[T any](list *[]T, block hcl1.Value, complete func(*T) error) error {
	var item T
	if err := (decoder{loose: true}).decode(block, reflect.ValueOf(&item).Elem()); err != nil {
		return err
	}
	if err := complete(&item); err != nil {
		return block.Errorf("%v", err)
	}
	*list = append(*list, item)
	return nil
}

// AddPath takes in the definitions of a file, or of a directory's .hcl and .json files. It passes over other settings.
func (s *Set) AddPath(path string) error { return hcl1.EachFile(path, s.addFile) }

func (s *Set) addFile(path string) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return err
	}
	root, err := hcl1.Parse(text)
	for _, item := range root.Items {
		if err == nil && item.Kind != hcl1.Null && slices.Contains(Keys, strings.ToLower(item.Key)) {
			err = s.Add(item)
		}
	}
	if at, ok := errors.AsType[*hcl1.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", path, at.Line, at.Message)
	}
	return err
}

// ParseService reads the JSON of a request.
func ParseService(body []byte) (*Service, error) {
	return parse(body, "a service", (*Service).complete)
}

// ParseCheck reads the JSON of a request.
func ParseCheck(body []byte) (*Check, error) {
	return parse(body, "a check", func(c *Check) error { return cmp.Or(structs.ValidateName("check name", c.Name), c.complete()) })
}

func parse[T any](body []byte, what string, complete func(*T) error) (*T, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return nil, invalid("Request decode failed: the body must be a JSON object that defines %s", what)
	}
	target := new(T)
	root, err := hcl1.Parse(body)
	if root.Key = what; err == nil {
		err = decoder{}.decode(root, reflect.ValueOf(target).Elem())
	}
	if err != nil {
		return nil, invalid("Request decode failed: %v", err)
	}
	return target, complete(target)
}

func invalid(format string, args ...any) error {
	return structs.Errorf(structs.Invalid, format, args...)
}
