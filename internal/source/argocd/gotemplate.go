package argocd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
	"github.com/gosimple/slug"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

type goTemplate = template.Template

// The functions that are added to each template, to charge its loops and what it prints.
const (
	chargeFunction = "daytwoCharge"
	weighFunction  = "daytwoWeigh"
)

func (t *templater) execute(text string, values map[string]any) (string, error) {
	parsed, err := t.parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, values)
	return out.String(), err
}

var word = regexp.MustCompile(`\w+`)

func (t *templater) parse(text string) (*goTemplate, error) {
	if parsed := t.parsed[text]; parsed != nil {
		return parsed, nil
	}
	used := template.FuncMap{
		chargeFunction: func(cost int) (string, error) { return "", t.charge(max(cost, 0)) },
		weighFunction:  func(value any) (any, error) { return value, t.weigh(reflect.ValueOf(value), 0) },
	}
	for _, name := range word.FindAllString(text, -1) {
		if function := functions()[name]; function != nil && used[name] == nil {
			used[name] = t.metered(name, function)
		}
	}
	parsed := template.New("").Funcs(used)
	for _, option := range t.options {
		if !slices.Contains([]string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"},
			option) {
			return nil, fmt.Errorf("goTemplateOptions has %q, which Go does not know; use missingkey=error", option)
		}
		parsed.Option(option)
	}
	if _, err := parsed.Parse(text); err != nil {
		return nil, err
	}
	for _, each := range parsed.Templates() {
		meter(each.Root, entryCost(each))
	}
	t.parsed[text] = parsed
	return parsed, nil
}

// meter instruments a list of nodes to charge the budget each time that it runs, and before it prints a value.
func meter(list *parse.ListNode, cost int) {
	if list == nil {
		return
	}
	call := func(name string, args ...parse.Node) *parse.CommandNode {
		return &parse.CommandNode{
			NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(name)}, args...),
		}
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.ActionNode:
			if cost += len(node.String()); len(node.Pipe.Decl) == 0 {
				node.Pipe.Cmds = append(node.Pipe.Cmds, call(weighFunction))
			}
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		default:
			cost += len(node.String())
		}
		if branch != nil {
			cost += len(branch.Pipe.String())
			meter(branch.List, stepCost)
			meter(branch.ElseList, stepCost)
		}
	}
	amount := &parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(cost), Text: fmt.Sprint(cost)}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{call(chargeFunction, amount)}}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}))
}

// functions returns the template functions that Argo CD offers, plus the Go built-ins that can make a value grow.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	keys := all["keys"].(func(...map[string]any) []string)
	maps.Copy(all, template.FuncMap{
		"normalize": normalize, "slugify": slugify, "fromYaml": fromYAML[map[string]any],
		"fromYamlArray": fromYAML[[]any],
		"mustFromJson":  fromJSON,
		"fromJson": func(text string) (any, error) {
			// Sprig's fromJson returns nil for invalid JSON.
			value, err := fromJSON(text)
			if errors.Is(err, tree.ErrLimit) {
				return nil, err
			}
			return value, nil
		},
		"toYaml": func(value any) (string, error) {
			text, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(text), "\n"), err
		},
		// Sprig's keys and values are unordered, so their results would differ between the base and the head.
		"keys": func(dicts ...map[string]any) []string { return slices.Sorted(slices.Values(keys(dicts...))) },
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return all
})

func fromJSON(text string) (value any, err error) {
	if _, err := object.CheckWeight(text); err != nil {
		return nil, tree.Limitf("JSON", 0, "%w", err)
	}
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}

func fromYAML[T any](text string) (value T, err error) {
	if err := manifest.CheckCost(tree.New(nil, nil), "YAML", []byte(text)); err != nil {
		return value, err
	}
	err = yaml.Unmarshal([]byte(text), &value)
	return value, err
}

var notInName = regexp.MustCompile(`[^-a-z0-9.]`)

// normalize makes a text fit for an object's name.
func normalize(text string) string {
	const maxName = 253
	text = notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), maxName)], "-.")
}

// slugSettings guards the slug package, whose settings are global.
var slugSettings sync.Mutex

// slugify is Argo CD's slugify. Its arguments are an optional length, an optional smart truncation flag, and the text.
func slugify(args ...any) string {
	slugSettings.Lock()
	defer slugSettings.Unlock()
	slug.MaxLength, slug.EnableSmartTruncate = 50, true
	if len(args) > 1 {
		slug.MaxLength = args[0].(int)
	}
	if len(args) > 2 {
		slug.EnableSmartTruncate = args[1].(bool)
	}
	return slug.Make(normalize(args[len(args)-1].(string)))
}

// entryCost returns the cost of entering a template. It is high for a callable one, since each call uses stack.
func entryCost(t *goTemplate) int {
	if t.Name() == "" && !strings.Contains(t.Root.String(), `{{template ""`) {
		return stepCost
	}
	return callCost
}
