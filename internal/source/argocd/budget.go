package argocd

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// Limits on one ApplicationSet. Work is counted in bytes: the size of each value that a template passes to a function,
// receives from one or prints, plus the size of the template's text each time that it runs.
const (
	// MaxParameterSets is the number of sets that a generator yields, and so of Applications.
	MaxParameterSets = 10_000
	// MaxStringWork is the work for one string, and MaxWork that for all.
	MaxStringWork = 32 << 20
	MaxWork       = 512 << 20
	// maxStringTime stops what the count misses, such as comparing long texts in a loop.
	maxStringTime = 10 * time.Second

	// The fixed costs of a value, a loop iteration, a template call and a parameter set, in addition to their text.
	valueCost = 16
	stepCost  = 256
	callCost  = 8 << 10
	setCost   = 2 << 10
)

// budget counts the work of one ApplicationSet.
type budget struct {
	spent, total int
	began        time.Time
	// exceeded names the limit that was passed.
	exceeded error
}

// start begins the count for another string.
func (b *budget) start(cost int) error {
	b.spent, b.began = 0, time.Now()
	return b.charge(cost + valueCost)
}

func (b *budget) charge(cost int) error {
	cost = min(cost, MaxWork)
	switch b.spent, b.total = b.spent+cost, b.total+cost; {
	case b.exceeded != nil:
	case b.spent > MaxStringWork:
		b.exceeded = fmt.Errorf(
			"a template handles more than the limit of %d MiB; look for a loop or a value that grows without end",
			MaxStringWork>>20)
	case b.total > MaxWork:
		b.exceeded = fmt.Errorf("its generators and templates handle more than the limit of %d MiB; split it",
			MaxWork>>20)
	case cost >= stepCost && time.Since(b.began) > maxStringTime:
		b.exceeded = fmt.Errorf("a template runs for longer than the limit of %s; look for a loop without end",
			maxStringTime)
	}
	return b.exceeded
}

// weigh charges a value at its serialized size, so one with many shared references, or a cycle, exceeds the limit.
func (b *budget) weigh(value reflect.Value, depth int) error {
	if depth > tree.MaxDepth {
		b.exceeded = fmt.Errorf("a template's value nests deeper than the limit of %d levels, or holds itself",
			tree.MaxDepth)
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	err := b.charge(valueCost + depth)
	switch value.Kind() {
	case reflect.String:
		return b.charge(value.Len())
	case reflect.Slice:
		for i := 0; err == nil && i < value.Len(); i++ {
			err = b.weigh(value.Index(i), depth+1)
		}
	case reflect.Map:
		for entries := value.MapRange(); err == nil && entries.Next(); {
			if err = b.weigh(entries.Key(), depth+1); err == nil {
				err = b.weigh(entries.Value(), depth+1)
			}
		}
	}
	return err
}

// metered wraps a template function so that its arguments and its result are charged to the budget.
func (b *budget) metered(name string, function any) any {
	original := reflect.ValueOf(function)
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	// text/template turns a function's panic into its error.
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		before := b.spent
		for _, arg := range args {
			must(b.weigh(arg, 0))
		}
		must(b.charge(int(min(estimateCost(name, args, float64(b.spent-before)), MaxWork))))
		results := call(args)
		must(b.weigh(results[0], 0))
		return results
	}).Interface()
}

var formatWidth = regexp.MustCompile(`%[^a-zA-Z%]*`)

// estimateCost predicts the work of the functions whose cost can far exceed the size of their arguments.
func estimateCost(name string, args []reflect.Value, weight float64) float64 {
	size := func(i int) float64 {
		arg := args[i]
		if arg.Kind() == reflect.Interface {
			arg = arg.Elem()
		}
		switch arg.Kind() {
		case reflect.Int:
			return math.Abs(float64(arg.Int()))
		case reflect.String, reflect.Slice:
			return float64(arg.Len())
		}
		return 0
	}
	total := 0.0
	switch strings.TrimPrefix(strings.ToLower(name), "must") {
	case "repeat", "join", "regexmatch", "regexfind", "regexfindall", "regexsplit", "without":
		return size(0) * size(1)
	case "indent", "nindent":
		return size(0) * float64(1+strings.Count(args[1].String(), "\n"))
	case "replace":
		return size(1) * float64(strings.Count(args[2].String(), args[0].String()))
	case "regexreplaceall", "regexreplaceallliteral":
		return (size(0) + size(2)) * (1 + size(1))
	case "wrapwith":
		return size(1) * size(2)
	case "uniq":
		return size(0) * weight / valueCost
	case "until", "untilstep":
		for i := range args {
			total += size(i) * valueCost
		}
	case "seq":
		for _, bound := range args[0].Interface().([]int) {
			total += math.Abs(float64(bound)) * 4 * valueCost
		}
	case "printf":
		const maxWidth = 1e6
		for _, verb := range formatWidth.FindAllString(args[0].String(), -1) {
			for _, digits := range word.FindAllString(verb, -1) {
				width, _ := strconv.ParseFloat(digits, 64)
				total += width * weight / valueCost
			}
			total += maxWidth*float64(strings.Count(verb, "*"))*weight/valueCost +
				weight*float64(strings.Count(verb, "["))
		}
	}
	return total
}
