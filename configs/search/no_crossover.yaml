crossover: false
