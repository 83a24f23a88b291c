target_sources(pumice PRIVATE arithmetic.cpp composites.cpp evaluate.cpp move_data.cpp products.cpp)
