// The structure of graphs, and the objects that they keep alive.
#include "graphs.h"

#include <algorithm>
#include <climits>
#include <fstream>

#include "conditionals.h"
#include "graph_memory.h"
#include "launch.h"

namespace cubinkit {

struct UserObject {
  UserObject(void* data, void (*destructor)(void*), unsigned references)
      : data(data), destructor(destructor), references(references) {}
  ~UserObject() {
    after_all_work([data = data, destructor = destructor] { destructor(data); },
                   Dispatch::kCallback);
  }
  void* data;
  void (*destructor)(void*);
  uint64_t references;  // the program's; each of a graph's is a shared pointer
};

namespace {

constexpr unsigned kMoveReferences = 1, kNoDestructorSync = 1;

// With no list to fill, gives the count.
template <class T>
void list(const std::vector<T>& items, std::type_identity_t<T>* listed, size_t room) {
  for (size_t i = 0; listed && i < room; i++) listed[i] = i < items.size() ? items[i] : T{};
}

void list_nodes(const std::vector<Node*>& nodes, Node** listed, size_t* count) {
  list(nodes, listed, out(count));
  *count = listed ? std::min(*count, nodes.size()) : nodes.size();
}

void list_edges(const std::vector<Edge>& edges, Node** listed, uint64_t* data, size_t* count) {
  std::vector<Node*> nodes;
  std::vector<uint64_t> details;
  for (auto [node, detail] : edges) {
    require(!listed || data || !detail, CUDA_ERROR_LOSSY_QUERY);
    nodes.push_back(node), details.push_back(detail);
  }
  list(details, data, out(count)), list_nodes(nodes, listed, count);
}

void release(UserObject* object, unsigned count) {
  require(count && count <= handles<UserObject>().get(object).references,
          "the object has fewer references than that");
  if (!(object->references -= count)) handles<UserObject>().destroy(object);
}

void print(const Graph& graph, std::ostream& dot) {
  static const char* names[] = {"KERNEL",    "MEMCPY",   "MEMSET",       "HOST",       "GRAPH",
                                "EMPTY",     "WAIT",     "RECORD",       "",           "",
                                "MEM_ALLOC", "MEM_FREE", "BATCH_MEM_OP", "CONDITIONAL"};
  for (Node* node : graph.nodes) {
    dot << "  n" << node->id << " [label=\"" << names[int(node->task->type)];
    if (auto* launch = dynamic_cast<const Launch*>(node->task.get())) {
      dot << "\\n";
      for (char c : launch->kernel->name) dot << (isalnum(uint8_t(c)) ? c : '_');
    }
    dot << "\"];\n";
    for (Edge each : node->after) dot << "  n" << each.node->id << " -> n" << node->id << ";\n";
    for (int number = 0; Graph* inner : graphs_in(*node->task)) {
      dot << "  subgraph cluster_" << node->id << "_" << number++ << " {\n";
      print(*inner, dot), dot << "  }\n";
    }
  }
}

}  // namespace

Graph::~Graph() {
  for (Node* node : nodes) handles<Node>().destroy(node);
}

Node* Graph::add(TaskPtr task, std::vector<Edge> after) {
  if (auto* allocation = dynamic_cast<const GraphAllocation*>(task.get()))
    allocated.insert(allocation->given.address);
  if (auto* release = dynamic_cast<const GraphFree*>(task.get())) {
    // It is freed once in the graph that allocates it, or else only in others.
    const char* address = release->address;
    for (auto& other : handles<Graph>().all())
      require(!other->freed.contains(address) ||
                  (other.get() != this && !other->allocated.contains(address) &&
                   !allocated.contains(address)),
              "a graph frees that memory already");
    freed.insert(address);
  }
  return nodes.emplace_back(handles<Node>().create(Node{this, std::move(task), std::move(after)}));
}

std::vector<Edge> Graph::edges_from(Node* const* given, const uint64_t* data, size_t count) {
  std::vector<Edge> edges;
  std::set<Node*> seen;
  for (size_t i = 0; i < count; i++) {
    require(given && handles<Node>().get(given[i]).graph == this && seen.insert(given[i]).second,
            "the nodes must be distinct, and of this graph");
    edges.push_back({given[i], data ? data[i] : 0});
  }
  return edges;
}

bool Graph::is_unique() const {
  auto has_conditional = [](Node* it) {
    return it->task->type == TaskType::kConditional ||
           std::ranges::any_of(graphs_in(*it->task), &Graph::is_unique);
  };
  return has_memory_nodes() || std::ranges::any_of(nodes, has_conditional);
}

Graph* Graph::clone() const {
  require(!is_unique(), CUDA_ERROR_NOT_SUPPORTED,
          "a graph with conditional nodes or memory nodes cannot be copied");
  Graph* copy = handles<Graph>().create();
  std::map<Node*, Node*> twins;
  for (Node* node : nodes) {
    auto* child = dynamic_cast<const ChildGraph*>(node->task.get());
    TaskPtr task = child ? std::make_shared<ChildGraph>(*copy, child->graph) : node->task;
    (twins[node] = copy->add(task, node->after))->original = node->id;
  }
  for (Node* node : copy->nodes)
    for (Edge& each : node->after) each.node = twins[each.node];
  copy->objects = objects;
  return copy;
}

ChildGraph::ChildGraph(Graph& parent, Graph* given)
    : Task(TaskType::kGraph), graph(handles<Graph>().get(given).clone()) {
  graph->parent = &parent;
}

ChildGraph::~ChildGraph() { handles<Graph>().destroy(graph)->parent = nullptr; }

std::vector<Graph*> graphs_in(const Task& task) {
  if (auto* child = dynamic_cast<const ChildGraph*>(&task)) return {child->graph};
  auto* conditional = dynamic_cast<const ConditionalNode*>(&task);
  return conditional ? conditional->bodies : std::vector<Graph*>();
}

ENTRY(cuGraphCreate, 10000, Graph** graph, unsigned flags) {
  return with_graphs([&] {
    require(graph && !flags, "the flags must be 0, and the graph must have a place"),
        *graph = handles<Graph>().create();
  });
}

ENTRY(cuGraphDestroy, 10000, Graph* graph) {
  return with_graphs([&] {
    require(!handles<Graph>().get(graph).capturing, CUDA_ERROR_ILLEGAL_STATE,
            "a stream is capturing into the graph");
    require(!graph->parent, "the graph belongs to a node of another"),
        handles<Graph>().destroy(graph);
  });
}

ENTRY(cuGraphClone, 10000, Graph** copy, Graph* graph) {
  return with_graphs([&] { require(copy), *copy = handles<Graph>().get(graph).clone(); });
}

ENTRY(cuGraphNodeFindInClone, 10000, Node** twin, Node* node, Graph* copy) {
  return with_graphs([&] {
    auto& nodes = handles<Graph>().get(copy).nodes;
    auto found = std::ranges::find(nodes, handles<Node>().get(node).id, &Node::original);
    require(found != nodes.end(), "the graph has no clone of that node"), out(twin) = *found;
  });
}

ENTRY(cuGraphDestroyNode, 10000, Node* node) {
  return with_graphs([&] {
    Graph& graph = *handles<Node>().get(node).graph;
    require(!graph.has_memory_nodes(), "nothing can be removed from a graph with memory nodes"),
        require(!graph.capturing, CUDA_ERROR_ILLEGAL_STATE, "a stream is capturing into the graph");
    std::erase(graph.nodes, node);
    for (Node* other : graph.nodes)
      std::erase_if(other->after, [&](Edge it) { return it.node == node; });
    handles<Node>().destroy(node);
  });
}

ENTRY(cuGraphNodeGetType, 10000, Node* node, TaskType* type) {
  return with_graphs([&] { out(type) = handles<Node>().get(node).task->type; });
}

ENTRY(cuGraphGetNodes, 10000, Graph* graph, Node** nodes, size_t* count) {
  return with_graphs([&] { list_nodes(handles<Graph>().get(graph).nodes, nodes, count); });
}

ENTRY(cuGraphGetRootNodes, 10000, Graph* graph, Node** nodes, size_t* count) {
  return with_graphs([&] {
    std::vector<Node*> roots = handles<Graph>().get(graph).nodes;
    std::erase_if(roots, [](Node* it) { return !it->after.empty(); });
    list_nodes(roots, nodes, count);
  });
}

ENTRY(cuGraphGetEdges_v2, 12030, Graph* graph, Node** from, Node** to, uint64_t* data,
      size_t* count) {
  return with_graphs([&] {
    std::vector<Edge> sources;
    std::vector<Node*> targets;
    for (Node* node : handles<Graph>().get(graph).nodes)
      for (Edge each : node->after) sources.push_back(each), targets.push_back(node);
    require(!from == !to, "both lists must be given, or neither"), list(targets, to, out(count)),
        list_edges(sources, from, data, count);
  });
}
ENTRY(cuGraphGetEdges, 10000, Graph* graph, Node** from, Node** to, size_t* count) {
  return cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}

ENTRY(cuGraphNodeGetDependencies_v2, 12030, Node* node, Node** nodes, uint64_t* data,
      size_t* count) {
  return with_graphs([&] { list_edges(handles<Node>().get(node).after, nodes, data, count); });
}
ENTRY(cuGraphNodeGetDependencies, 10000, Node* node, Node** nodes, size_t* count) {
  return cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

ENTRY(cuGraphNodeGetDependentNodes_v2, 12030, Node* node, Node** nodes, uint64_t* data,
      size_t* count) {
  return with_graphs([&] {
    std::vector<Edge> edges;
    for (Node* other : handles<Node>().get(node).graph->nodes)
      for (Edge each : other->after)
        if (each.node == node) edges.push_back({other, each.data});
    list_edges(edges, nodes, data, count);
  });
}
ENTRY(cuGraphNodeGetDependentNodes, 10000, Node* node, Node** nodes, size_t* count) {
  return cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

ENTRY(cuGraphAddDependencies_v2, 12030, Graph* graph, Node* const* from, Node* const* to,
      const uint64_t* data, size_t count) {
  return with_graphs([&] {
    Graph& it = handles<Graph>().get(graph);
    for (size_t i = 0; i < count; i++) {
      require(from && to, "a list of nodes is null"),
          it.edges_from(std::array{from[i], to[i]}.data(), nullptr, 2);
      require(!std::ranges::count(to[i]->after, from[i], &Edge::node),
              "the graph has that edge already");
      to[i]->after.push_back({from[i], data ? data[i] : 0});
    }
  });
}
ENTRY(cuGraphAddDependencies, 10000, Graph* graph, Node* const* from, Node* const* to,
      size_t count) {
  return cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

ENTRY(cuGraphRemoveDependencies_v2, 12030, Graph* graph, Node* const* from, Node* const* to,
      const uint64_t* data, size_t count) {
  return with_graphs([&] {
    require(!handles<Graph>().get(graph).has_memory_nodes(),
            "nothing can be removed from a graph with memory nodes");
    for (size_t i = 0; i < count; i++) {
      require(from && to, "a list of nodes is null"), graph->edges_from(&to[i], nullptr, 1);
      auto is_it = [&](Edge it) { return it.node == from[i] && it.data == (data ? data[i] : 0); };
      require(std::erase_if(to[i]->after, is_it), "the graph has no such edge");
    }
  });
}
ENTRY(cuGraphRemoveDependencies, 10000, Graph* graph, Node* const* from, Node* const* to,
      size_t count) {
  return cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

ENTRY(cuGraphDebugDotPrint, 11030, Graph* graph, const char* path, unsigned) {
  return with_graphs([&] {
    Graph& it = handles<Graph>().get(graph);
    std::ofstream dot(&out(path));
    dot << "digraph dot {\n", print(it, dot), dot << "}\n";
    require(dot.flush().good(), CUDA_ERROR_OPERATING_SYSTEM);
  });
}

ENTRY(cuUserObjectCreate, 11030, UserObject** object, void* data, void (*destructor)(void*),
      unsigned references, unsigned flags) {
  return with_graphs([&] {
    require(object && destructor && references - 1 < INT_MAX && flags == kNoDestructorSync,
            "an argument is null or 0, or the flags are not CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    *object = handles<UserObject>().create(data, destructor, references);
  });
}
ENTRY(cuUserObjectRetain, 11030, UserObject* object, unsigned count) {
  return with_graphs([&] {
    require(count - 1 < INT_MAX, "the count is out of range"),
        handles<UserObject>().get(object).references += count;
  });
}
ENTRY(cuUserObjectRelease, 11030, UserObject* object, unsigned count) {
  return with_graphs([&] { release(object, count); });
}

ENTRY(cuGraphRetainUserObject, 11030, Graph* graph, UserObject* object, unsigned count,
      unsigned flags) {
  return with_graphs([&] {
    auto& objects = handles<Graph>().get(graph).objects;
    auto shared = handles<UserObject>().share(object);
    require(count - 1 < INT_MAX && flags <= kMoveReferences,
            "the count is out of range, or the flags are unknown");
    if (flags) release(object, count);
    while (count--) objects.insert(shared);
  });
}

ENTRY(cuGraphReleaseUserObject, 11030, Graph* graph, UserObject* object, unsigned count) {
  return with_graphs([&] {
    for (auto& objects = handles<Graph>().get(graph).objects; count--;) {
      auto found = std::ranges::find_if(objects, [&](auto& it) { return it.get() == object; });
      require(found != objects.end(), "the graph has fewer references than that"),
          objects.erase(found);
    }
  });
}

}  // namespace cubinkit
