package argocd

import (
	"context"
	"encoding/base64"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
	"github.com/daytwo-dev/daytwo/internal/source/kustomize"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
)

var (
	vaultPluginName = regexp.MustCompile(`^(argocd-vault-plugin|avp)(-(helm|kustomize))?(-v?[\d.]+)?$`)

	pathPlaceholder = regexp.MustCompile(`<path:[^#<>]+#[^<>]+>`)
	keyPlaceholder  = regexp.MustCompile(`<[^<>]+>`)
)

// vault reads the chart, kustomization or plain files that argocd-vault-plugin fills in.
func (r *rendering) vault(ctx context.Context, variables map[string]string) (manifest.Output, error) {
	switch name := r.Plugin.Name; {
	case !strings.Contains(name, "helm") && kustomize.HasKustomization(r.tree, r.dir):
		return r.kustomization(ctx)
	case !r.tree.Exists(path.Join(r.dir, helm.ChartFile)):
		return r.files(r.dir, true, manifest.HasExtension)
	}
	r.Helm = helmSettings{Values: variables["HELM_VALUES"], SkipCRDs: true}
	if !r.Helm.parseHelmFlags(variables["HELM_ARGS"]) {
		return r.unseenPlugin(ctx, r.dir, "its HELM_ARGS are more than value files and settings"), nil
	}
	return r.chart(ctx)
}

// vaultPlaceholderReason returns why an object with vault placeholders is unknown, or "". It is applied to every
// source, since Argo CD can discover the plugin from the files. Applications are kept, as their placeholders show up in
// the objects that they deliver.
func vaultPlaceholderReason(obj object.Manifest) string {
	annotations, placeholder := obj.GetAnnotations(), pathPlaceholder
	if isCarrier(obj) || annotations["avp.kubernetes.io/ignore"] == "true" {
		return ""
	}
	if annotations["avp.kubernetes.io/path"] != "" {
		placeholder = keyPlaceholder
	}
	found := hasMatch(obj.Object, placeholder)
	data, _, _ := unstructured.NestedStringMap(obj.Object, "data")
	for _, encoded := range data {
		text, err := base64.StdEncoding.DecodeString(encoded)
		found = found || err == nil && placeholder.Match(text)
	}
	if !found {
		return ""
	}
	return "argocd-vault-plugin fills in its placeholders; plan the output of argocd-vault-plugin generate"
}

// hasMatch reports whether any string in a value has a placeholder.
func hasMatch(value any, placeholder *regexp.Regexp) bool {
	switch value := value.(type) {
	case string:
		return strings.Contains(value, "<") && placeholder.MatchString(value)
	case map[string]any:
		for _, child := range value {
			if hasMatch(child, placeholder) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if hasMatch(child, placeholder) {
				return true
			}
		}
	}
	return false
}
