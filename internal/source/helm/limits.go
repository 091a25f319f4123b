package helm

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Limits on one chart with its subcharts. The docs list them for users.
const (
	// MaxChartBytes is the size of its files, with archives unpacked.
	MaxChartBytes = 100 << 20
	// MaxCharts is the number of charts, each counted for every alias.
	MaxCharts = 1_000
	// MaxActions is the number of actions in one template, and MaxBranchDepth how deep they nest. Each else if is a
	// level.
	MaxActions     = 100_000
	MaxBranchDepth = 1_000
	// MaxCallDepth is how deep include, template and tpl nest.
	MaxCallDepth = 200
	// MaxSteps is the number of actions and pieces of text that are run.
	MaxSteps = 1_000_000
	// MaxValueBytes is the size of one value, and of one template's output.
	MaxValueBytes = 32 << 20
	// MaxWorkBytes is the size of all that is printed or passed to functions.
	MaxWorkBytes = 256 << 20
	// MaxOutputBytes is the size of the output of all templates.
	MaxOutputBytes = 64 << 20
	// MaxDuration bounds what the other limits do not, such as slow functions.
	MaxDuration = time.Minute
)

// itemBytes is the size charged for each element of a list or a map, in addition to its text.
const itemBytes = 16

func tooManyCharts(file string) error {
	return tree.Limitf(file, 0,
		"subcharts and their aliases add up to more than the limit of %d, or nest deeper than %d", MaxCharts,
		tree.MaxDepth)
}

func (r *run) charge(size int) {
	if size > MaxValueBytes {
		r.overLimit("a value grows past the limit of %d MiB, or holds itself", MaxValueBytes>>20)
	}
	if r.bytes += size; r.bytes > MaxWorkBytes {
		r.overLimit("the templates handle more data than the limit of %d MiB; look for a range that is too long",
			MaxWorkBytes>>20)
	}
}

// reserve charges for count*each bytes before they are allocated. It takes floats, as the product may overflow an int.
func (r *run) reserve(count, each float64) { r.charge(int(min(max(count*each, 0), MaxValueBytes+1))) }

func (r *run) write(size int) {
	top := &r.frames[len(r.frames)-1]
	if top.written += size; top.written > MaxValueBytes {
		r.overLimit("the template's output grows past the limit of %d MiB", MaxValueBytes>>20)
	}
	r.charge(size)
}

func (r *run) print(v reflect.Value) reflect.Value {
	r.write(weigh(v, 0, 0))
	return v
}

func (r *run) value(v reflect.Value) reflect.Value {
	r.charge(weigh(v, 0, 0))
	return v
}

func (r *run) items(v reflect.Value) reflect.Value {
	inner := v
	if inner.Kind() == reflect.Interface {
		inner = inner.Elem()
	}
	if inner.Kind() == reflect.Slice || inner.Kind() == reflect.Map {
		r.charge(inner.Len() * itemBytes)
	}
	return v
}

// weigh adds the size of v to sum, and stops once that exceeds MaxValueBytes. A cyclic value counts as over the limit,
// since it would overflow the stack of any function that traverses it.
func weigh(v reflect.Value, sum, depth int) int {
	if depth > tree.MaxDepth {
		return MaxValueBytes + 1
	}
	switch v.Kind() {
	case reflect.String:
		return sum + v.Len()
	case reflect.Interface:
		return weigh(v.Elem(), sum, depth)
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return sum + v.Len()
		}
		for i := 0; i < v.Len() && sum <= MaxValueBytes; i++ {
			sum = weigh(v.Index(i), sum+itemBytes, depth+1)
		}
	case reflect.Map:
		for entries := v.MapRange(); sum <= MaxValueBytes && entries.Next(); {
			sum = weigh(entries.Value(), weigh(entries.Key(), sum+itemBytes, depth), depth+1)
		}
	}
	return sum
}

var sprigFuncs = sync.OnceValue(sprig.TxtFuncMap)

// sprigFunc returns sprig's own implementation of a template function.
func sprigFunc[F any](name string) F { return sprigFuncs()[name].(F) }

// boundedFuncs returns limit-checking replacements for the functions whose result or work can far exceed their input.
func (r *run) boundedFuncs() template.FuncMap {
	funcs := template.FuncMap{
		"until": func(count int) []int {
			r.reserveRange(0, count, 1)
			return sprigFunc[func(int) []int]("until")(count)
		},
		"untilStep": func(start, stop, step int) []int {
			r.reserveRange(start, stop, step)
			return sprigFunc[func(int, int, int) []int]("untilStep")(start, stop, step)
		},
		"seq": func(params ...int) string {
			switch len(params) {
			case 1:
				r.reserveRange(1, params[0], 1)
			case 2:
				r.reserveRange(params[0], params[1], 1)
			case 3:
				r.reserveRange(params[0], params[2], params[1])
			}
			return sprigFunc[func(...int) string]("seq")(params...)
		},
		"repeat": func(count int, text string) string {
			r.reserve(float64(count), float64(len(text)))
			return strings.Repeat(text, count)
		},
		"replace": func(old, with, text string) string {
			r.reserve(float64(strings.Count(text, old)), float64(len(with)))
			return strings.ReplaceAll(text, old, with)
		},
		"join": func(separator string, list any) string {
			r.reserve(lengthOf(list), float64(len(separator)))
			return sprigFunc[func(string, any) string]("join")(separator, list)
		},
		"wrapWith": func(width int, separator, text string) string {
			r.reserve(float64(len(text)/max(width, 1)), float64(len(separator)))
			return sprigFunc[func(int, string, string) string]("wrapWith")(width, separator, text)
		},
		"printf": func(format string, args ...any) string {
			r.reserveFormat(format, args)
			return fmt.Sprintf(format, args...)
		},
	}
	maps.Copy(funcs, r.parsers())
	for _, name := range []string{"indent", "nindent"} {
		funcs[name] = func(spaces int, text string) string {
			r.reserve(float64(strings.Count(text, "\n")+1), float64(spaces))
			return sprigFunc[func(int, string) string](name)(spaces, text)
		}
	}
	for _, name := range []string{"uniq", "mustUniq"} {
		funcs[name] = func(list any) ([]any, error) {
			// Each member is compared with all before it.
			r.reserve(lengthOf(list), lengthOf(list)/2)
			return sprigFunc[func(any) ([]any, error)]("mustUniq")(list)
		}
	}
	for _, name := range []string{
		"regexReplaceAll", "mustRegexReplaceAll", "regexReplaceAllLiteral", "mustRegexReplaceAllLiteral",
	} {
		funcs[name] = func(pattern, text, with string) (string, error) {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				return "", err
			}
			replace, copies := compiled.ReplaceAllString, strings.Count(with, "$")
			if strings.HasSuffix(name, "Literal") {
				replace, copies = compiled.ReplaceAllLiteralString, 0
			}
			compiled.ReplaceAllStringFunc(text, func(match string) string {
				r.charge(len(with) + copies*len(match))
				return ""
			})
			return replace(text, with), nil
		}
	}
	return funcs
}

func (r *run) reserveRange(start, stop, step int) {
	// Near the limits of int, sprig's counter overflows and never reaches stop.
	const far = 1 << 61
	if max(start, stop, step) > far || min(start, stop, step) < -far {
		r.charge(MaxValueBytes + 1)
	}
	if step != 0 {
		count := (stop - start) / step
		r.reserve(float64(max(count, -count)), itemBytes)
	}
}

// paddedVerb matches the start of a verb, up to a width or an argument's index.
var paddedVerb = regexp.MustCompile(`%[-+# 0.]*(\d+|\*|\[)`)

func (r *run) reserveFormat(format string, args []any) {
	// fmt accepts no greater width.
	const maxWidth = 1_000_000
	for _, verb := range paddedVerb.FindAllStringSubmatch(format, -1) {
		width, _ := strconv.Atoi(verb[1])
		switch verb[1] {
		case "[":
			width = weigh(reflect.ValueOf(args), 0, 0)
		case "*":
			for _, arg := range args {
				if v := reflect.ValueOf(arg); v.CanInt() {
					width = max(width, int(min(max(v.Int(), -v.Int()), maxWidth)))
				}
			}
		}
		r.charge(width)
	}
}

func lengthOf(list any) float64 {
	if v := reflect.ValueOf(list); v.Kind() == reflect.Slice {
		return float64(v.Len())
	}
	return 0
}
