package ansible

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/engine/jinja"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
)

const (
	// maxCharts bounds the entries of all helm_charts lists.
	maxCharts = 500
	// stableRepository is the repository that Helm 2 has configured by default.
	stableRepository = "https://charts.helm.sh/stable"
)

// chartRenderer renders the helm_charts of one configuration.
type chartRenderer struct {
	*renderState
	count int
	// archives holds the charts that were downloaded.
	archives map[helm.DownloadRequest][]byte
}

// addAll adds the objects of each entry of helm_charts.
func (r *chartRenderer) addAll(s scope, list field) {
	for _, entry := range list.items() {
		entry.warnUnknownKeys("name chart chart_values fetch action patch_type")
		if name := entry.key("name"); name.nonEmpty() && name.text() != "release-name" {
			// Using the name would duplicate every object that the openshift-provision role has already created.
			name.warnf("has no effect in helm_charts: as in the role, the release is called release-name")
		}
		if r.count++; r.count > maxCharts {
			r.failf(entry.pos, "the configuration has more than %d charts; split it", maxCharts)
		}
		how, err := parseHandling(entry.key("action").text(), entry.key("patch_type").text(), ApplyOptions{})
		r.okAt(entry.pos, err)
		req := helm.TemplateRequest{Namespace: cmp.Or(s.namespace, r.in.Namespace), Values: r.chartValues(entry)}
		if entry.key("fetch").isSet() {
			req.Chart, req.Archive = r.fetchChart(entry)
		} else {
			req.Chart = r.localChart(entry)
		}
		if r.err != nil {
			return
		}
		if result, err := r.in.RenderChart(r.ctx, req); r.okAt(entry.pos, err) {
			r.addChart(s, entry, how, result)
		}
	}
}

func (r *chartRenderer) chartValues(entry field) []byte {
	values, err := r.env.ToUnstructured(entry.key("chart_values").mapping(), nil)
	if !r.ok(err) {
		return nil
	}
	text, err := json.Marshal(values)
	r.okAt(entry.pos, err)
	return text
}

func (r *chartRenderer) localChart(entry field) string {
	written := entry.required("chart")
	name, info := r.files.stat(entry.pos, written)
	if info == nil {
		entry.key("chart").failf("names %q, which is not in the repository; to download a chart, add the key fetch",
			written)
	}
	return name
}

// fetchChart returns a chart's name for messages, and its archive.
func (r *chartRenderer) fetchChart(entry field) (string, []byte) {
	f := entry.key("fetch")
	f.warnUnknownKeys("chart repo version devel username password ca_file cert_file key_file")
	file := func(key string) string {
		if !f.key(key).nonEmpty() {
			return ""
		}
		return r.files.text(f.pos, r.files.find(f.key(key), []string{"."}))
	}
	req := helm.DownloadRequest{
		Chart: helm.Chart{
			Repository: f.key("repo").text(), Name: f.key("chart").text(), Version: f.key("version").text(),
		},
		Username: f.key("username").text(), Password: f.key("password").text(),
		CA: file("ca_file"), Certificate: file("cert_file"), Key: file("key_file"),
	}
	if req.Name == "" {
		req.Name = entry.required("chart")
	}
	if req.Version == "" && f.key("devel").flag() {
		req.Version = ">0.0.0-0"
	}
	shown := req.Name
	switch name, isStable := strings.CutPrefix(req.Name, "stable/"); {
	case strings.Contains(req.Name, "://"):
		// The rest of a URL may be a credential.
		req.Repository, shown = "", "at that URL"
		if u, err := url.Parse(req.Name); err == nil {
			shown = path.Base(u.Path)
		}
	case req.Repository == "" && isStable:
		req.Repository, req.Name = stableRepository, name
	case req.Repository == "":
		f.failf("needs the key \"repo\", with the URL of the repository that has the chart %q", req.Name)
	}
	archive, known := r.archives[req]
	switch {
	case known || r.err != nil:
	case r.in.FetchChart == nil:
		f.failf("cannot be used, as downloads are off here; commit the chart to the repository")
	case len(r.archives) >= maxDownloads:
		f.failf("is used for more than %d charts; commit them to the repository", maxDownloads)
	default:
		var err error
		if archive, err = r.in.FetchChart(r.ctx, req); err != nil {
			r.failf(f.pos, "cannot download the chart %s: %w", shown, err)
		} else if len(archive) == 0 {
			r.failf(f.pos, "the download of the chart %s is empty", shown)
		}
		r.archives[req] = archive
		r.charge(f.pos, len(archive))
	}
	return shown, archive
}

func (r *chartRenderer) addChart(s scope, entry field, how ApplyOptions, result *helm.TemplateResult) {
	r.inputs[fmt.Sprint("chart ", r.count)] = result.FilesDigest
	for _, hook := range result.SkippedHooks {
		r.warnf(entry.pos, "%s is a hook for a test, a deletion or a rollback, and is not applied", hook)
	}
	for _, obj := range result.Objects {
		pos := jinja.Pos{File: obj.File, Line: obj.Line}
		var generated [][]string
		if len(obj.Variants) > 0 {
			others := make([]any, len(obj.Variants))
			for i, other := range obj.Variants {
				others[i] = other
			}
			generated, r.random.used = differences(nil, obj.Content, others), true
		}
		text, err := json.Marshal(obj.Content)
		weight, _ := object.Weigh(text)
		r.okAt(pos, err)
		r.charge(pos, len(text)+weight*visitBytes/4)
		step, err := objectStep(obj.Content, how)
		if !r.okAt(pos, err) {
			return
		}
		if step.Resource != nil {
			step.Resource.Generated = generated
		}
		r.steps.add(s, pos, step)
	}
}

// differences returns the paths of the values in v that differ in any of others. at is the path of v itself.
func differences(at []string, v any, others []any) (paths [][]string) {
	if !slices.ContainsFunc(others, func(other any) bool { return !reflect.DeepEqual(v, other) }) {
		return nil
	}
	parts := childrenOf(v)
	otherParts := map[string][]any{}
	for _, other := range others {
		for key, part := range childrenOf(other) {
			otherParts[key] = append(otherParts[key], part)
		}
	}
	sameKeys := len(parts) > 0 && len(parts) == len(otherParts)
	for key := range parts {
		sameKeys = sameKeys && len(otherParts[key]) == len(others)
	}
	if !sameKeys && len(at) > 0 {
		return [][]string{slices.Clone(at)}
	}
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		paths = append(paths, differences(append(at, key), parts[key], otherParts[key])...)
	}
	return paths
}

// childrenOf returns the elements of a mapping or list, keyed as in the paths of Resource.Generated.
func childrenOf(v any) map[string]any {
	parts, _ := v.(map[string]any)
	if items, ok := v.([]any); ok {
		parts = map[string]any{}
		for i, item := range items {
			parts[ItemKey(item, i)] = item
		}
	}
	return parts
}
