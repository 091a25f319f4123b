package helm

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// maxDirectoryDepth is below the tree's limit on links, so that a loop is refused as being over a limit.
const maxDirectoryDepth = tree.MaxDepth / 2

// yamlFiles are those that Helm's loader parses.
var yamlFiles = []string{ChartFile, "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}

// displayFunc converts the name of a file in a chart to the path to show to the user.
type displayFunc func(name string) string

func (p displayFunc) below(dir string) displayFunc {
	return func(name string) string { return p(path.Join(dir, name)) }
}

// library loads a chart and its subcharts, and remembers where each came from.
type library struct {
	tree *tree.Tree
	// displayFuncs is keyed by a chart's first file, a pointer that Helm keeps when it copies the chart for an alias.
	displayFuncs map[*common.File]displayFunc
	// missing holds the unavailable dependencies, keyed by the version of the placeholder from emptyChart.
	missing map[string]object.Unseen
	bytes   int
}

func newLibrary(t *tree.Tree) *library {
	return &library{tree: t, displayFuncs: map[*common.File]displayFunc{}, missing: map[string]object.Unseen{}}
}

func (l *library) display(c *chart.Chart, name string) string { return l.displayFuncs[c.Raw[0]](name) }

func (l *library) charge(file string, size int) error {
	if l.bytes += size; l.bytes > MaxChartBytes {
		return tree.Limitf(file, 0,
			"the chart and its subcharts unpack to more than the limit of %d MiB; list what it does not need in %s",
			MaxChartBytes>>20, ignore.HelmIgnore)
	}
	return nil
}

func (l *library) directory(t *tree.Tree, dir string) (*chart.Chart, error) {
	if _, _, err := t.Stat(path.Join(dir, ChartFile)); err != nil {
		return nil, err
	}
	rules, name := ignore.Empty(), path.Join(dir, ignore.HelmIgnore)
	if t.Exists(name) {
		data, err := t.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if rules, err = ignore.Parse(bytes.NewReader(asText(data))); err != nil {
			return nil, &object.Error{File: t.Display(name), Err: err}
		}
	}
	rules.AddDefaults()
	files, err := l.read(t, dir, ".", rules)
	if err != nil {
		return nil, err
	}
	return l.chart(files, displayFunc(t.Display).below(dir), 0)
}

// read returns the files below one directory of a chart. Like Helm, it follows symlinks.
func (l *library) read(t *tree.Tree, top, dir string, rules *ignore.Rules) ([]*archive.BufferedFile, error) {
	if strings.Count(dir, "/") >= maxDirectoryDepth {
		return nil, tree.Limitf(t.Display(top), 0,
			"directories nest deeper than the limit of %d, or a link forms a loop", maxDirectoryDepth)
	}
	entries, err := t.ReadDir(path.Join(top, dir))
	if err != nil {
		return nil, err
	}
	var files []*archive.BufferedFile
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		_, info, statErr := t.Stat(path.Join(top, name))
		if statErr != nil {
			info, _ = entry.Info()
		}
		switch {
		case entry.Name() == ".git", info != nil && rules.Ignore(name, info):
		case statErr != nil:
			return nil, statErr
		case info.IsDir():
			below, err := l.read(t, top, name, rules)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		default:
			data, err := t.ReadFile(path.Join(top, name))
			if err = errors.Join(err, l.charge(t.Display(path.Join(top, name)), len(data))); err != nil {
				return nil, err
			}
			files = append(files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
		}
	}
	return files, nil
}

// chart loads a chart and its subcharts. It recurses itself, because Helm's loader does not limit nested archives.
func (l *library) chart(files []*archive.BufferedFile, at displayFunc, depth int) (*chart.Chart, error) {
	if depth > tree.MaxDepth || len(l.displayFuncs) >= MaxCharts {
		return nil, tooManyCharts(at(ChartFile))
	}
	var own []*archive.BufferedFile
	subcharts := map[string][]*archive.BufferedFile{}
	for _, file := range files {
		below, isBelow := strings.CutPrefix(file.Name, "charts/")
		name, rest, _ := strings.Cut(below, "/")
		switch {
		case !isBelow || path.Ext(below) == ".prov":
			own = append(own, file)
		case strings.IndexAny(name, "_.") != 0 && (rest != "" || path.Ext(name) == ".tgz"):
			subcharts[name] = append(subcharts[name], &archive.BufferedFile{Name: rest, Data: file.Data})
		}
	}
	c, err := l.loadWithoutSubcharts(own, at)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(subcharts)) {
		files, dir := subcharts[name], path.Join("charts", name)
		if files[0].Name == "" {
			if files, err = l.unpack(at(dir), files[0].Data); err != nil {
				return nil, err
			}
		}
		sub, err := l.chart(files, at.below(dir), depth+1)
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, nil
}

func (l *library) loadWithoutSubcharts(files []*archive.BufferedFile, at displayFunc) (*chart.Chart, error) {
	if !slices.ContainsFunc(files, func(file *archive.BufferedFile) bool { return file.Name == ChartFile }) {
		return nil, &object.Error{File: at(ChartFile), Err: fs.ErrNotExist}
	}
	for _, file := range files {
		if file.Name == schemaFile {
			if err := checkCost(l.tree, at(file.Name), asText(file.Data)); err != nil {
				return nil, err
			}
		}
		if slices.Contains(yamlFiles, file.Name) {
			file.Data = asText(file.Data)
			if err := checkCost(l.tree, at(file.Name), file.Data); err != nil {
				return nil, err
			}
		}
	}
	c, err := loader.LoadFiles(files)
	if err == nil {
		l.displayFuncs[c.Raw[0]] = at
		return c, nil
	}
	for _, file := range files {
		if err := checkDecodes(file); err != nil {
			return nil, yamlFault(l.tree, at(file.Name), file.Data, err)
		}
	}
	return nil, &object.Error{File: at(ChartFile), Err: err}
}

// checkDecodes decodes one file as Helm's loader does, since the loader's error has no field that names the bad file.
func checkDecodes(file *archive.BufferedFile) (err error) {
	switch file.Name {
	case ChartFile, "requirements.yaml":
		err = yaml.Unmarshal(file.Data, new(chart.Metadata))
	case "Chart.lock", "requirements.lock":
		err = yaml.Unmarshal(file.Data, new(chart.Lock))
	case "values.yaml":
		_, err = loader.LoadValues(bytes.NewReader(file.Data))
	}
	return err
}

// unpack extracts an archive. It checks the uncompressed size first, since Helm's own limit ignores empty files.
func (l *library) unpack(file string, data []byte) ([]*archive.BufferedFile, error) {
	notAChart := func(err error) error { return object.Faultf(file, 0, "this is not a chart archive: %w", err) }
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, notAChart(err)
	}
	size, _ := io.Copy(io.Discard, io.LimitReader(unzipped, MaxChartBytes+1))
	if err := l.charge(file, int(size)); err != nil {
		return nil, err
	}
	files, err := archive.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil {
		return nil, notAChart(err)
	}
	// Sparse files are larger than their archive.
	for _, each := range files {
		size -= int64(len(each.Data))
	}
	return files, l.charge(file, int(max(-size, 0)))
}

// asText decodes UTF-16. It returns data that is not valid text unchanged, for the parser to reject.
func asText(data []byte) []byte {
	if text, err := object.Text(data); err == nil {
		return text
	}
	return data
}
