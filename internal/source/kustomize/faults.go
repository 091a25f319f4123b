package kustomize

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// explain turns a kustomize error into one that names the failing entry. kustomize does not report the entry, so the
// enclosing kustomizations are rebuilt one step at a time.
func (l *loader) explain(top *layer, last *step, err error) error {
	if _, placed := errors.AsType[*object.Error](err); placed || l.ctx.Err() != nil {
		return cmp.Or(l.ctx.Err(), err)
	}
	if last != nil && last.what == "" {
		for k := last.layer; k != top.parent; k = k.parent {
			if err := k.write(true); err != nil {
				return err
			}
		}
		if _, at, again := l.run(top); again != nil && at != nil {
			last, err = at, again
		}
	}
	if last == nil {
		last = &step{layer: top}
	}
	cause := withoutValues(l.stage.restoreNames(innermost(err.Error())))
	switch k := last.layer; {
	case last.what != "":
	case k != top:
		// All its own steps passed.
		return k.entry.faultf("kustomize cannot add %s: %s", k.t.Display(k.dir), cause)
	default:
		return object.Faultf(top.file.name, 0, "kustomize cannot finish the build: %s", cause)
	}
	if fault := l.strictFault(top, &item{file: last.file}); fault != nil {
		return fault
	}
	// An object with a key set twice is refused only when a patch first decodes it.
	for _, it := range last.patched {
		if fault := l.strictFault(top, it); fault != nil && !errors.Is(fault, tree.ErrLimit) {
			return fault
		}
	}
	return last.at.faultf("kustomize cannot %s: %s", last.what, cmp.Or(last.cause, cause))
}

// strictFault strictly decodes the files of an object and its patches, and returns the first error.
func (l *loader) strictFault(top *layer, it *item) error {
	for _, file := range append([]*document{it.file}, it.patches...) {
		if file == nil || file.validated {
			continue
		}
		if _, err := manifest.Documents(top.t, file.name, file.data); err != nil {
			return locateError(err, file)
		}
		file.validated = true
	}
	return nil
}

// locateError sets an error's file and line from a document, which may be in another tree or only part of a file.
func locateError(err error, file *document) error {
	if fault, ok := errors.AsType[*object.Error](err); ok {
		fault.File, fault.Line = file.name, cmp.Or(file.line, fault.Line)
	}
	return err
}

// kustomize's errors are untyped, so they are shortened and masked by matching their text. When upgrading kustomize,
// check what its errors quote. The tests put a secret into each known kind of error.
var (
	// wrapping matches the chain of paths, from the top to the failure, that prefixes kustomize's errors.
	wrapping = regexp.MustCompile("(?s)^.*(?:(?:(?:of|from) path|resources from) '[^']*'|with config: `\n.*\n`): ")
	// dump matches from where kustomize's errors quote a patch, an object or a value.
	dump = regexp.MustCompile(
		"(?s)( with config: `|\\[patch: \"|literal sources? |:? node contents:|unknown anchor | for value |" +
			"decoding \\[|, key: |\\[?\\{\"|map\\[| in object |`[^`]*` (?:into|as) ).*")
)

// innermost drops the wrapping of an error. If kustomize words it otherwise, the message is merely longer.
func innermost(message string) string {
	for {
		_, quoted, found := strings.Cut(message, "accumulateDirectory: ")
		inner, err := strconv.Unquote(quoted)
		if !found || err != nil {
			break
		}
		message = inner
	}
	message, _, _ = strings.Cut(wrapping.ReplaceAllString(message, ""), "': must build at directory")
	return message
}

// withoutValues cuts an error of kustomize where it starts to quote the user's values.
func withoutValues(message string) string {
	message, _, _ = strings.Cut(strings.Replace(message, "errors:\n ", "errors:", 1), "\n")
	return dump.ReplaceAllString(message, " (text withheld)")
}
