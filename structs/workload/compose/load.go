package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/override"
	"github.com/compose-spec/compose-go/v2/paths"
	"github.com/compose-spec/compose-go/v2/transform"
	"github.com/compose-spec/compose-go/v2/types"
)

// This file takes compose-go's steps in the order of its package loader. That package is not imported, since it brings
// a validator of JSON schemas whose init would add milliseconds to each command and each start of an image.

// scope is what gives a file's paths and variables their meaning.
type scope struct {
	*budget
	dir string
	env map[string]string
	// via has the files and services that led here, by include and extends.
	via []string
}

// enter refuses a cycle.
func (s scope) enter(step string) (scope, error) {
	if slices.Contains(s.via, step) || len(s.via) > maxDepth {
		return s, fmt.Errorf("%s includes or extends itself, or is more than %d steps away", step, maxDepth)
	}
	s.via = append(slices.Clip(s.via), step)
	return s, nil
}

// merge returns the model that the files make together.
func (s scope) merge(files []string) (mapping, error) {
	model := mapping{}
	for _, file := range files {
		inner, err := s.enter(file)
		if err != nil {
			return nil, err
		}
		err = inner.eachDocument(file, func(doc document) error {
			if err := inner.include(doc); err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(within(doc.content, "services"))) {
				if err := inner.extend(file, doc, name); err != nil {
					return err
				}
			}
			return overlay(model, doc)
		})
		if err != nil {
			return nil, err
		}
	}
	return model, nil
}

func overlay(model mapping, doc document) error {
	remove(model, doc.replaced)
	merged, err := override.Merge(model, doc.content)
	if err == nil {
		merged, err = override.EnforceUnicity(merged)
	}
	maps.Copy(model, merged)
	return err
}

// eachDocument gives each with its variables replaced, in the long syntax and with full paths.
func (s scope) eachDocument(file string, use func(document) error) error {
	text, err := s.readText(file)
	if err != nil {
		return err
	}
	return guard(file, func() error {
		documents, err := s.parseYAML(text)
		if err != nil {
			return err
		}
		for _, doc := range documents {
			doc.content, err = interpolation.Interpolate(doc.content, interpolation.Options{LookupValue: s.lookup(s.env)})
			if err = cmp.Or(s.spend(0, 0), err); err != nil {
				return err
			}
			if err := s.canonicalize(doc.content); err != nil {
				return err
			}
			if err := use(doc); err != nil {
				return err
			}
		}
		return nil
	})
}

var errMalformed = errors.New("a value has a form that Compose does not take; `docker compose config` says which")

// guard names the place of an error. compose-go relies on its schema, and panics at some values of the wrong type.
func guard(place string, step func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", place, err)
		}
	}()
	return step()
}

// canonicalize takes a service's keys one by one, so that an error can name its own.
func (s scope) canonicalize(content mapping) error {
	longForm := func(part mapping) error {
		if _, err := transform.Canonical(part, false); err != nil {
			return err
		}
		return paths.ResolveRelativePaths(part, s.dir, nil)
	}
	for _, section := range slices.Sorted(maps.Keys(content)) {
		switch {
		case content[section] == nil:
			delete(content, section)
		case section != "services":
			if err := guard(section, func() error { return longForm(mapping{section: content[section]}) }); err != nil {
				return err
			}
		case within(content, section) == nil:
			return errors.New("services must map names to services")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(within(content, "services"))) {
		service := within(content, "services", name)
		if service == nil {
			return fmt.Errorf("services.%s must have keys, such as image", name)
		}
		maps.DeleteFunc(service, func(key string, value any) bool { return value == nil && key != "command" && key != "entrypoint" })
		if err := s.spend(portsIn(fmt.Sprint(service["ports"], service["expose"])), 0); err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(service)) {
			one := mapping{key: service[key]}
			if err := guard("services."+name+"."+key, func() error { return longForm(mapping{"services": mapping{name: one}}) }); err != nil {
				return err
			}
			service[key] = one[key]
		}
	}
	return nil
}

// portsIn counts those of the ranges in a text, each of which is about to become a value.
func portsIn(text string) (count int) {
	for _, bounds := range regexp.MustCompile(`\d+-\d+`).FindAllString(text, -1) {
		first, last, _ := parseRange(bounds)
		count += last - first
	}
	return count
}

// parseRange reads "80" or "80-90".
func parseRange(text string) (first, last int, ok bool) {
	from, to, _ := strings.Cut(text, "-")
	a, badFirst := strconv.ParseUint(from, 10, 16)
	b, badLast := strconv.ParseUint(cmp.Or(to, from), 10, 16)
	if badFirst != nil || badLast != nil || b < a {
		return 0, 0, false
	}
	return int(a), int(b), true
}

// include puts the included projects beneath the document.
func (s scope) include(doc document) error {
	var includes []types.IncludeConfig
	if err := decode(doc.content["include"], &includes); err != nil {
		return fmt.Errorf("include: %w", err)
	}
	delete(doc.content, "include")
	all := mapping{}
	for _, included := range includes {
		model, err := s.loadIncluded(included)
		if err != nil {
			return fmt.Errorf("include: %w", err)
		}
		delete(model, "name")
		if err := overlay(all, document{content: model}); err != nil {
			return err
		}
	}
	err := overlay(all, doc)
	maps.Copy(doc.content, all)
	return err
}

func (s scope) loadIncluded(included types.IncludeConfig) (_ mapping, err error) {
	if len(included.Path) == 0 {
		return nil, errors.New("give the path of a file")
	}
	files, inner := s.resolve(included.Path...), s
	inner.dir = s.resolve(cmp.Or(included.ProjectDirectory, filepath.Dir(files[0])))[0]
	if inner.env, err = s.projectEnv(s.env, inner.dir, s.resolve(included.EnvFile...)); err != nil {
		return nil, err
	}
	model, err := inner.merge(files)
	if err != nil {
		return nil, err
	}
	// A variable with no value may take one from the included project's own .env.
	for name := range within(model, "services") {
		var env types.MappingWithEquals
		service, resolved := within(model, "services", name), mapping{}
		if err := decode(service["environment"], &env); err != nil {
			return nil, fmt.Errorf("services.%s.environment: %w", name, err)
		}
		for variable, value := range env.Resolve(s.lookup(inner.env)) {
			if resolved[variable] = nil; value != nil {
				resolved[variable] = *value
			}
		}
		service["environment"] = resolved
	}
	return model, nil
}

func (s scope) resolve(given ...string) (full []string) {
	for _, path := range given {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.dir, path)
		}
		full = append(full, path)
	}
	return full
}

// extend gives one of the document's services the keys of the one that it extends.
func (s scope) extend(file string, doc document, name string) error {
	service := within(doc.content, "services", name)
	if service == nil {
		return fmt.Errorf("there is no service %q to extend in %s", name, file)
	} else if service["extends"] == nil {
		return nil
	}
	var extends types.ExtendsConfig
	s, err := s.enter(name + " in " + file)
	if err = cmp.Or(err, decode(service["extends"], &extends)); err != nil {
		return err
	}
	source := doc
	if extends.File != "" {
		file, source = extends.File, document{content: mapping{}}
		s.dir = filepath.Dir(file)
		if err := s.eachDocument(file, func(doc document) error {
			source.replaced = doc.replaced
			return overlay(source.content, doc)
		}); err != nil {
			return err
		}
	}
	if err := s.extend(file, source, extends.Service); err != nil {
		return err
	}
	base := s.clone(within(source.content, "services", extends.Service)).(mapping)
	remove(mapping{"services": mapping{name: base}}, doc.replaced)
	delete(service, "extends")
	merged, err := override.ExtendService(base, service)
	maps.Copy(service, merged)
	return cmp.Or(err, s.spend(0, 0))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
