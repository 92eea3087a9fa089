foreach name : ['filter', 'matmul', 'montecarlo']
  executable(name, name + '.c', dependencies: kiln)
endforeach
