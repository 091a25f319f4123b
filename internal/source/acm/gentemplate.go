package acm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// genTemplateSpec is the spec of a PolicyGenTemplate. The plugin accepts any scalar as a label's value.
type genTemplateSpec struct {
	BindingRules         map[string]any `json:"bindingRules"`
	BindingExcludedRules map[string]any `json:"bindingExcludedRules"`
	MCP                  string         `json:"mcp"`
	WrapInPolicy         *bool          `json:"wrapInPolicy"`
	RemediationAction    string         `json:"remediationAction"`
	ComplianceType       string         `json:"complianceType"`
	SourceFiles          []sourceFile   `json:"sourceFiles"`
}

type sourceFile struct {
	FileName          string `json:"fileName"`
	PolicyName        string `json:"policyName"`
	ComplianceType    string `json:"complianceType"`
	RemediationAction string `json:"remediationAction"`
	overlay
}

type overlay struct {
	Metadata struct {
		Name        string         `json:"name"`
		Namespace   string         `json:"namespace"`
		Labels      map[string]any `json:"labels"`
		Annotations map[string]any `json:"annotations"`
	} `json:"metadata"`
	Spec       map[string]any `json:"spec"`
	Data       map[string]any `json:"data"`
	Status     map[string]any `json:"status"`
	BinaryData map[string]any `json:"binaryData"`
	StringData map[string]any `json:"stringData"`
}

// generateFromSourceCRs does what ZTP's PolicyGenTemplate plugin does.
func generateFromSourceCRs(
	_ context.Context, t *tree.Tree, dir string, obj object.Manifest, _ kustomize.Remotes,
) (manifest.Output, error) {
	g := &generation{tree: t, dir: dir, config: obj, namespace: obj.GetNamespace()}
	spec, err := specOf[genTemplateSpec](obj)
	if err != nil {
		return g.out, err
	}
	var subjects []ref
	policies, wrapped := map[string]*configPolicySpec{}, map[string][]object.Manifest{}
	for _, file := range spec.SourceFiles {
		objects, err := g.sourceCR(file, spec.MCP)
		if err = cmp.Or(err, g.countObjects(max(len(objects), 1))); err != nil {
			return g.out, err
		}
		if file.PolicyName == "" || !ptr.Deref(spec.WrapInPolicy, true) {
			g.emitBare(objects)
			continue
		}
		name := obj.GetName() + "-" + file.PolicyName
		if policies[name] == nil {
			policies[name] = &configPolicySpec{RemediationAction: cmp.Or(spec.RemediationAction, inform)}
			subjects = append(subjects, ref{policyKind.Kind, name})
		}
		policy, compliance := policies[name], cmp.Or(file.ComplianceType, spec.ComplianceType, string(object.MustHave))
		policy.RemediationAction = cmp.Or(file.RemediationAction, policy.RemediationAction)
		for _, each := range objects {
			// The wave orders the policies, and does not reach the cluster.
			unstructured.RemoveNestedField(each.Object, "metadata", "annotations", ranGroup+"/ztp-deploy-wave")
			policy.Templates = append(policy.Templates, objectTemplate{
				ComplianceType: compliance, Definition: each.Object,
			})
		}
		wrapped[name] = append(wrapped[name], objects...)
	}
	for _, subject := range subjects {
		policy := policies[subject.Name]
		templates := []policyTemplate{{g.object(configPolicyKind, subject.Name+"-config", withSpec(policy)).Object}}
		g.emitPolicy(subject.Name, policySpec{RemediationAction: policy.RemediationAction, Templates: templates},
			wrapped[subject.Name])
	}
	if subjects != nil {
		rule := ref{placementRuleKind.Kind, obj.GetName() + "-placementrules"}
		g.emit(placementRuleKind, rule.Name, withSpec(map[string]any{"clusterSelector": spec.selector()}))
		g.emit(bindingKind, obj.GetName()+"-placementbinding", binding{PlacementRef: rule, Subjects: subjects})
	}
	return g.out, nil
}

// emitBare adds objects that no policy wraps, and that so go to the hub.
func (g *generation) emitBare(objects []object.Manifest) {
	for _, obj := range objects {
		if kindOf(obj) == unreadKind {
			g.out.Unseen = append(g.out.Unseen, unreadPart(obj, objectTemplate{}))
		} else {
			g.out.Objects = append(g.out.Objects, obj)
		}
	}
}

func (s genTemplateSpec) selector() (selector metav1.LabelSelector) {
	opposite := map[metav1.LabelSelectorOperator]metav1.LabelSelectorOperator{
		metav1.LabelSelectorOpIn:     metav1.LabelSelectorOpNotIn,
		metav1.LabelSelectorOpExists: metav1.LabelSelectorOpDoesNotExist,
	}
	for i, rules := range []map[string]any{s.BindingRules, s.BindingExcludedRules} {
		for _, key := range slices.Sorted(maps.Keys(rules)) {
			requirement := labelIs(key, strings.Split(scalarText(rules[key]), ",")...)
			if i > 0 {
				requirement.Operator = opposite[requirement.Operator]
			}
			selector.MatchExpressions = append(selector.MatchExpressions, requirement)
		}
	}
	return selector
}

func scalarText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// sourceCR returns the objects of one source file with the template's values in them, or a stand-in.
func (g *generation) sourceCR(file sourceFile, pool string) ([]object.Manifest, error) {
	if file.FileName == "" {
		return nil, g.faultf("each of sourceFiles needs a fileName")
	}
	name := path.Join(g.dir, sourceCRs, file.FileName)
	data, err := g.tree.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return []object.Manifest{
			g.standIn(missingSourceCR(path.Join(sourceCRs, file.FileName)), file.overlay, pool),
		}, nil
	}
	if err != nil {
		return nil, err
	}
	if data, err = object.Text(data); err != nil {
		return nil, &object.Error{File: g.tree.Display(name), Err: err}
	}
	if pool != "" {
		if len(data)+len(pool)*bytes.Count(data, []byte("$mcp")) > tree.MaxFileBytes {
			return nil, tree.Limitf(g.tree.Display(name), 0,
				"with $mcp filled in, the file is larger than the limit of %d MiB", tree.MaxFileBytes>>20)
		}
		data = bytes.ReplaceAll(data, []byte("$mcp"), []byte(pool))
	}
	objects, err := g.documents(name, data)
	if len(objects) > 1 && len(file.Spec)+len(file.Data)+len(file.Status) > 0 {
		return nil, g.faultf("%s holds several objects, so it takes no spec, data or status; split it", file.FileName)
	}
	for _, obj := range objects {
		file.applyTo(obj.Unstructured)
	}
	return objects, err
}

func (o overlay) applyTo(obj *unstructured.Unstructured) {
	obj.SetName(cmp.Or(o.Metadata.Name, obj.GetName()))
	obj.SetNamespace(cmp.Or(o.Metadata.Namespace, obj.GetNamespace()))
	metadata, _ := obj.Object["metadata"].(map[string]any)
	for key, values := range map[string]map[string]any{
		"labels": o.Metadata.Labels, "annotations": o.Metadata.Annotations,
	} {
		texts := map[string]any{}
		for name, value := range values {
			texts[name] = scalarText(value)
		}
		if len(texts) > 0 && metadata != nil {
			metadata[key] = overlaid(metadata[key], texts)
		}
	}
	sections := map[string]map[string]any{
		"spec": o.Spec, "data": o.Data, "status": o.Status, "binaryData": o.BinaryData, "stringData": o.StringData,
	}
	for key, values := range sections {
		if obj.Object[key] != nil || values != nil {
			obj.Object[key] = overlaid(obj.Object[key], runtime.DeepCopyJSON(values))
		}
	}
}

// overlaid merges maps, and merges lists of maps by position. In each merged map, a string that is empty or starts with
// $ is a placeholder, and is removed unless values sets it.
func overlaid(source, values any) any {
	switch source := source.(type) {
	case map[string]any:
		fields, ok := values.(map[string]any)
		if !ok {
			return values
		}
		maps.DeleteFunc(source, func(_ string, value any) bool {
			text, isText := value.(string)
			return isText && (text == "" || text[0] == '$')
		})
		for key, value := range fields {
			if value != nil || source[key] == nil {
				source[key] = overlaid(source[key], value)
			}
		}
		return source
	case []any:
		items, ok := values.([]any)
		if !ok || len(source) == 0 {
			return values
		}
		if _, ofMaps := source[0].(map[string]any); !ofMaps {
			return values
		}
		for i, item := range items {
			if i < len(source) {
				source[i] = overlaid(source[i], item)
			} else {
				source = append(source, item)
			}
		}
		return source
	}
	return values
}
