#include "profile/record_run.hpp"
int run(int c,char**v){ auto r=gpuwhy::record_run({{v+4,v+c},v[3],true,[](auto&s){fputs(s.c_str(),stderr);}}); return gpuwhy::end_like(r.status);}
