package helm

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// withheld takes the place of a value, which may be a secret.
const withheld = "(value withheld)"

// withFile sets the file name on a parse error.
func withFile(file string, err error) error {
	if fault, ok := errors.AsType[*object.Error](err); ok {
		return &object.Error{File: file, Line: fault.Line, Err: fault.Err}
	}
	return err
}

func checkCost(t *tree.Tree, file string, text []byte) error {
	return withFile(file, manifest.CheckCost(t, file, text))
}

var wrongType = regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \S*?\.(\S+) `)

// yamlFault explains why Helm could not read a file. It omits values, which Helm's own error may quote.
func yamlFault(t *tree.Tree, file string, text []byte, helmErr error) error {
	if _, err := manifest.Documents(t, file, text); err != nil {
		return withFile(file, err)
	}
	if match := wrongType.FindStringSubmatch(helmErr.Error()); match != nil {
		return object.Faultf(file, 0, "%s cannot be of type %s", match[2], match[1])
	}
	return object.Faultf(file, 0, "expected a mapping of names to values")
}

var parseError = regexp.MustCompile(`(?s)^template: ` + hookPrefix + `:(\d+): (.*)`)

func syntaxFault(file string, err error) error {
	match := parseError.FindStringSubmatch(err.Error())
	if match == nil {
		return &object.Error{File: file, Err: err}
	}
	line, _ := strconv.Atoi(match[1])
	return object.Faultf(file, line, "invalid template: %s", strings.ReplaceAll(match[2], hookPrefix+":", "line "))
}

var (
	quoted = regexp.MustCompile(`"(?:\\.|[^"\\])*"|` + "`[^`]*`")
	// tplText matches the part of an engine error that quotes the whole text passed to tpl.
	tplText = regexp.MustCompile(
		`(?:cannot parse template|error during tpl function execution for) "(?:\\.|[^"\\])*": `)
	// trace matches the call trace before an error's cause. Its line numbers refer to the instrumented templates.
	trace = regexp.MustCompile(`(?s)^(?:execution|parse) error at \(.*?\): |^.*executing "[^"]*" at <(.*?)>:\s*`)
	// noise matches the remaining mentions of the hook functions and of the engine's internals.
	noise = regexp.MustCompile(`error calling (` + hookPrefix +
		`\w+|include|tpl):\s*|template: gotpl:\d+: | associated with template "gotpl"`)
	plainExpression   = regexp.MustCompile(`^[$.][\w.]*$`)
	undefinedFunction = regexp.MustCompile(`function "(\w+)" not defined`)
	// printedValue matches the messages in which Go or Helm prints a value of any type.
	printedValue = regexp.MustCompile(`(?s)(can't iterate over |non-comparable types? |type mismatch on \S+: ).*`)
)

// fault turns an error of the engine into one with the file and line, and without values.
func (r *run) fault(err error) error {
	at, cause := r.position(), tplText.ReplaceAllString(err.Error(), "")
	if match := trace.FindStringSubmatch(cause); match != nil {
		if cause = cause[len(match[0]):]; plainExpression.MatchString(match[1]) {
			cause = match[1] + ": " + cause
		}
	}
	if match := undefinedFunction.FindStringSubmatch(cause); match != nil && len(r.frames) == 0 {
		word := regexp.MustCompile(`(^|[\s(|])` + match[1] + `\b`)
		if id := slices.IndexFunc(r.sites, func(s site) bool {
			return s.pipe() != nil && word.MatchString(s.pipe().String())
		}); id >= 0 {
			at = r.sites[id]
		}
	}
	return object.Faultf(at.file.name, at.line, "%s",
		withhold(strings.Replace(noise.ReplaceAllString(cause, ""), "template: no template", "no template", 1),
			r.values, at.file.source))
}

// withhold redacts chart values from a message. Text that also occurs in the template's source is not secret.
func withhold(message string, values map[string]any, source string) string {
	// Shorter values would match parts of too many ordinary words.
	const shortest = 4
	message = printedValue.ReplaceAllString(message, "$1"+withheld)
	secrets := slices.DeleteFunc(scalarsOf(values), func(text string) bool {
		return len(text) < shortest || !strings.Contains(message, text) || strings.Contains(source, text)
	})
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, withheld)
	}
	return quoted.ReplaceAllStringFunc(strings.TrimSpace(strings.NewReplacer(pairs...).Replace(message)),
		func(text string) string {
			if strings.Contains(source, text[1:len(text)-1]) {
				return text
			}
			return withheld
		})
}

func scalarsOf(value any) (all []string) {
	switch v := value.(type) {
	case map[string]any:
		for _, inner := range v {
			all = append(all, scalarsOf(inner)...)
		}
	case []any:
		for _, inner := range v {
			all = append(all, scalarsOf(inner)...)
		}
	case string:
		// Charts pass a Secret's values around in base64.
		return append(strings.Split(v, "\n"), v, base64.StdEncoding.EncodeToString([]byte(v)))
	case float64, int64:
		return []string{fmt.Sprint(v)}
	}
	return all
}

// muteHelm drops Helm's warnings, which quote values, from the standard logger. Helm cannot be given another logger.
var muteHelm = sync.OnceFunc(func() { log.SetOutput(helmLogFilter{log.Writer()}) })

type helmLogFilter struct{ io.Writer }

func (w helmLogFilter) Write(line []byte) (int, error) {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var caller runtime.Frame
		if caller, more = frames.Next(); strings.HasPrefix(caller.Function, "helm.sh/") {
			return len(line), nil
		}
	}
	return w.Writer.Write(line)
}
